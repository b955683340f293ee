from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from judges.models import JudgeCall
from judges.runs.requests import enrol
from judges.runs.worker import judge_pending
from judges.spend.report import spend_report
from judges.spend.rollup import roll_up_spend
from tests.factories import make_items, make_judge, make_rubric, make_user

pytestmark = pytest.mark.django_db


def make_call(judge, days_ago=0, **fields):
    when = timezone.now() - timedelta(days=days_ago)
    return JudgeCall.objects.create(judge=judge, created_at=when, **{"purpose": "live", "cost": 1.0} | fields)


@pytest.mark.parametrize(
    ("rubric_words", "cached_price", "shares_saved"),
    [(5, None, 0), (1000, None, 3 * 0.9 - 0.25), (1000, 1, 3 * 0.5 - 0.25)],
)
def test_the_saving_is_what_the_provider_reported(fake_model, rubric_words, cached_price, shares_saved):
    prices = {"input_price": 2, "output_price": 10, "cached_input_price": cached_price}
    judge = make_judge(provider="anthropic", base_url=fake_model.url, concurrency=1, **prices)
    rubric = make_rubric(judges=[judge], text="word " * rubric_words)
    enrol(rubric, {item.pk: 1.0 for item in make_items(4)})
    judge_pending()
    roll_up_spend()
    total = spend_report(days=2).total
    assert (total.calls, total.cache_read_tokens) == (4, 3 * total.cache_write_tokens)
    assert total.cache_saving == pytest.approx(shares_saved * -(-len(fake_model.requests[0].fixed) // 4) * 2e-6)
    assert total.cost + total.cache_saving == pytest.approx((total.prompt_tokens * 2 + total.output_tokens * 10) / 1e6)


def test_each_call_counts_once_in_each_split_even_if_it_is_late_or_later_deleted():
    one, two, rubric = make_judge("one"), make_judge("two"), make_rubric()
    old = make_call(one, 3, tenant="acme", version=rubric.active)
    uncommitted = make_call(two).pk
    JudgeCall.objects.filter(pk=uncommitted).delete()
    make_call(two, tenant="globex", purpose="rescoring", cost=2.0, batched=True)
    make_call(one, purpose="imported", cost=None)
    roll_up_spend()
    old.delete()
    make_call(two, pk=uncommitted, tenant="acme", cost=4.0)
    make_call(two, 5, tenant="acme", cost=8.0)
    make_call(two, 40, cost=16.0)
    roll_up_spend()
    roll_up_spend()

    report = spend_report(days=30)
    assert {name: {row.name: row.cost for row in rows} for name, rows in report.by.items()} == {
        "judge": {"two": 14, "one": 1},
        "rubric": {"": 14, "quality": 1},
        "tenant": {"acme": 13, "globex": 2},
        "purpose": {"live": 13, "rescoring": 2},
    }
    assert (report.total.calls, report.total.batch_saving, sum(report.daily.values())) == (4, 2, 15)


def test_the_page_keeps_to_a_viewers_tenants_and_never_calls_an_unknown_cost_free(client):
    judge = make_judge()
    make_call(judge, tenant="acme", cost=None)
    make_call(judge, tenant="globex", cost=7.0)
    roll_up_spend()
    client.force_login(make_user("viewer"))
    assert "at least <strong>$7.00" in client.get(reverse("spend")).text
    client.force_login(make_user("viewer", tenants=["acme"]))
    page = client.get(reverse("spend")).text
    assert ("at an unknown cost" in page, "globex" in page, "$7" in page) == (True, False, False)
