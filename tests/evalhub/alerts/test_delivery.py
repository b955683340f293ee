import hashlib
import hmac
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from evalhub.alerts.channels import apply_channels, send_test
from evalhub.alerts.delivery import MAX_ATTEMPTS, deliver_due
from evalhub.alerts.incidents import raise_alert, resolve_alert
from evalhub.alerts.models import Alert, Channel, Delivery
from evalhub.core.errors import UserError
from tests.fakes import FakeServer, in_turn

pytestmark = pytest.mark.django_db
SECRET = "r" * 32
ACCEPTED = (202, {"status": "success"}, {})


@pytest.fixture
def add_channel(fake_server, monkeypatch):
    monkeypatch.setenv("CHANNEL_SECRET", SECRET)

    def add(kind, **values):
        values = {"kind": kind, "url": f"{fake_server.url}/hush", "secret_env": "CHANNEL_SECRET"} | values
        return apply_channels({kind: values}, actor="test")

    return add


def deliver_after_each_wait(times=1):
    for _ in range(times):
        Delivery.objects.update(due_at=timezone.now())
        deliver_due()


def actions(server):
    return [request.body["event_action"] for request in server.received]


def test_a_pagerduty_that_fails_twice_gets_one_trigger_then_one_resolve(add_channel, fake_server):
    add_channel("pagerduty")
    fake_server.respond = in_turn((500, "", {}), (429, "", {}), ACCEPTED)
    for _ in range(5):
        raise_alert("drift:quality", "Quality fell. " * 200, priority="P2")
        deliver_after_each_wait()
    for _ in range(2):
        resolve_alert("drift:quality")
        deliver_after_each_wait()

    trigger, resolve = (request.body for request in fake_server.received[2:])
    assert (trigger["payload"]["severity"], len(trigger["payload"]["summary"])) == ("error", 1024)
    assert (trigger["event_action"], trigger["routing_key"]) == ("trigger", SECRET)
    assert resolve == {"routing_key": SECRET, "event_action": "resolve", "dedup_key": trigger["dedup_key"]}
    assert {request.body["dedup_key"] for request in fake_server.received} == {trigger["dedup_key"]}


def test_a_resolve_waits_for_its_trigger_which_waits_as_it_was_asked(add_channel, fake_server):
    add_channel("pagerduty")
    fake_server.respond = in_turn((429, "", {"Retry-After": "900"}), ACCEPTED)
    raise_alert("silence", "No traffic.")
    deliver_due()
    resolve_alert("silence")
    deliver_due()
    assert actions(fake_server) == ["trigger"]
    assert Delivery.objects.first().due_at > timezone.now() + timedelta(minutes=10)
    deliver_after_each_wait()
    assert actions(fake_server) == ["trigger", "trigger", "resolve"]


def test_a_refusal_is_final_until_the_channel_is_mended_and_shows_no_secret(add_channel, fake_server, caplog):
    caplog.set_level(logging.INFO)
    add_channel("pagerduty")
    fake_server.respond = in_turn((400, f"bad key {SECRET}", {}), ACCEPTED)
    raise_alert("silence", "No traffic.")
    deliver_after_each_wait(3)
    delivery = Delivery.objects.get()
    assert (delivery.status, delivery.attempts) == ("failed", 1)
    assert not any(secret in delivery.error + caplog.text for secret in (SECRET, "hush"))
    send_test(Channel.objects.get())
    deliver_due()
    assert (Delivery.objects.get().status, actions(fake_server)[1:]) == ("sent", ["trigger", "resolve", "trigger"])


def test_a_channel_that_is_down_delays_no_other_and_is_given_up_in_the_end(add_channel, fake_server):
    with FakeServer(lambda request: None) as down:
        add_channel("pagerduty", url=down.url)
        add_channel("slack")
        for number in range(3):
            raise_alert(f"budget:{number}", "Spent.")
        deliver_due()
        assert (len(down.received), len(fake_server.received)) == (1, 3)
        Delivery.objects.update(attempts=MAX_ATTEMPTS - 1)
        deliver_after_each_wait()
    assert Delivery.objects.filter(status="failed").count() == 3


def test_quoted_traffic_pings_nobody_in_slack(add_channel, fake_server, settings):
    settings.SITE_URL = "https://evalhub.example"
    add_channel("slack")
    raise_alert("drift:x", "Tenant <!channel> & co fell.", path="/drift/")
    deliver_due()
    [message] = fake_server.received
    assert message.body["text"] == "EvalHub, P3: Tenant &lt;!channel&gt; &amp; co fell."
    assert b"<!channel>" not in message.raw
    assert b"<https://evalhub.example/drift/|" in message.raw


def test_a_webhook_is_signed_over_its_timestamp_and_body(add_channel, fake_server):
    add_channel("webhook")
    raise_alert("kappa:quality", "κ dropped.", details={"kappa": 0.4})
    deliver_due()
    [message] = fake_server.received
    signed = message.headers["evalhub-timestamp"].encode() + b"." + message.raw
    expected = hmac.new(SECRET.encode(), signed, hashlib.sha256).hexdigest()
    assert message.headers["evalhub-signature"] == f"sha256={expected}"
    assert (message.body["alert"]["kind"], message.body["alert"]["details"]) == ("kappa", {"kappa": 0.4})


def test_a_channel_gets_only_its_priority_and_tenants_and_hears_of_an_escalation(add_channel, fake_server):
    add_channel("webhook", min_priority="P2", tenants=["acme"])
    raise_alert("drift:acme", "Rose.", tenant="acme")
    raise_alert("drift:other", "Other fell.", priority="P2", tenant="other")
    raise_alert("drift:all", "All fell.", priority="P2")
    raise_alert("drift:acme", "Fell.", priority="P2", tenant="acme")
    deliver_due()
    assert [request.body["alert"]["summary"] for request in fake_server.received] == ["Fell."]


def test_a_new_channel_gets_what_is_open_and_applying_again_changes_nothing(add_channel, fake_server):
    raise_alert("old", "Over.")
    resolve_alert("old")
    raise_alert("new", "Open.")
    assert (add_channel("pagerduty"), add_channel("pagerduty")) == (["created channel pagerduty"], [])
    deliver_due()
    assert [request.body["payload"]["summary"] for request in fake_server.received] == ["Open."]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"secret": SECRET}, "keep the secret out of the file"),
        ({"secret_env": ""}, "needs a signing secret"),
        ({"url": "ftp://hush"}, "not an http:// or https:// address"),
        ({"priority": "P2"}, "channels.webhook.priority: is not a known setting"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(add_channel, values, said):
    with pytest.raises(UserError, match=said):
        add_channel("webhook", **values)


@pytest.mark.django_db(transaction=True)
def test_workers_that_race_open_one_incident_and_send_it_once(add_channel, fake_server):
    add_channel("pagerduty")
    start = threading.Barrier(4)

    def work(_):
        start.wait()
        raise_alert("backlog", "Behind.")
        deliver_due()
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (Alert.objects.count(), actions(fake_server)) == (1, ["trigger"])
