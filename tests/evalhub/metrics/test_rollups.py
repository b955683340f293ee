from collections import Counter
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from evalhub.metrics.rollups import roll_up_traffic
from evalhub.metrics.selectors import daily_tallies
from evalhub.metrics.tally import Tally, latency_bucket
from evalhub.traffic.intake import ingest
from tests.factories import make_user

pytestmark = pytest.mark.django_db
LONG_AGO = date(2000, 1, 1)


def send(*records):
    receipt = ingest({"query": f"Question {number}?", "response": "Yes."} | one for number, one in enumerate(records))
    assert not receipt.rejections
    roll_up_traffic()


@pytest.mark.parametrize("quantile", [0.5, 0.99])
def test_percentiles_of_merged_tallies_are_within_two_percent_of_numpys(quantile):
    parts = [np.random.default_rng(seed).lognormal(5 + seed, 0.8, 3000) + 1 for seed in range(4)]
    merged = Tally.of(Tally(latencies=Counter(map(latency_bucket, part))) for part in parts)
    assert merged.latency(quantile) == pytest.approx(np.quantile(parts, quantile, method="lower"), rel=0.02)


def test_a_late_record_updates_its_own_day_and_a_repeat_adds_nothing():
    first = {"id": "1", "timestamp": "2024-03-01T10:00:00Z", "tool_calls": 3, "tool_failures": 1, "response_tokens": 10}
    send(first, {"id": "2", "timestamp": "2024-03-02T10:00:00Z"})
    send(first, first | {"id": "3", "tenant": "b", "tool_failures": 2, "safety_triggered": True, "response_tokens": 30})
    day, next_day = daily_tallies(LONG_AGO).values()
    assert (day.answers, day.mean_tokens, day.tool_failure_rate, day.safety_rate) == (2, 20, 0.5, 0.5)
    assert (next_day.tool_failure_rate, next_day.safety_rate, next_day.latency_p50) == (None, None, None)
    assert [tally.answers for tally in daily_tallies(LONG_AGO, ["b"]).values()] == [1]


def test_chinese_is_not_counted_as_one_word():
    send({"response": "您的退款將在五個工作天內退回原付款方式。"})
    assert Tally.of(daily_tallies(LONG_AGO).values()).mean_tokens == 20


def test_two_spellings_of_one_instant_share_a_day_and_the_page_names_its_zone(client, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    send({"timestamp": "2024-03-02T07:30:00+09:00"}, {"timestamp": "2024-03-01T22:30:00Z"})
    assert {day: tally.answers for day, tally in daily_tallies(LONG_AGO).items()} == {date(2024, 3, 2): 2}
    client.force_login(make_user("viewer"))
    page = client.get(reverse("traffic_metrics"))
    (bars,) = page.context["charts"][0][1].data
    assert (bars["x"][-1], bars["y"][-1]) == (date(2024, 3, 2), 2)
    assert "Day (Asia/Tokyo)" in page.text
    assert client.get(bars["customdata"][-1]).context["page"].count == 2


@pytest.mark.parametrize("period", ["24h", "7d", "90d", "nonsense"])
def test_the_page_reads_only_rollups_and_only_the_viewers_tenants(client, period):
    earlier = (timezone.now() - timedelta(hours=3)).isoformat()
    send({"tenant": "mine", "latency_ms": 100}, {"tenant": "mine", "timestamp": earlier}, {"tenant": "theirs"})
    client.force_login(make_user("viewer", tenants=["mine"]))
    with CaptureQueriesContext(connection) as queries:
        page = client.get(reverse("traffic_metrics"), {"period": period})
    assert page.context["total"].answers == 2
    assert "theirs" not in page.text
    assert not any("traffic_item" in query["sql"] for query in queries)
    assert client.get(reverse("traffic_metrics"), {"tenant": "theirs"}).status_code == 404


def test_a_record_from_the_future_does_not_hide_the_present(client):
    send({}, {"timestamp": (datetime.now(UTC) + timedelta(days=30)).isoformat()})
    client.force_login(make_user("viewer"))
    assert client.get(reverse("traffic_metrics")).context["total"].answers == 1
