import gzip
import json
import zlib

import pytest
from django.db import OperationalError
from django.utils import timezone

from evalhub.accounts.models import Token
from evalhub.traffic.models import Feedback, Item
from tests.evalhub.api.callers import caller
from tests.factories import make_user

pytestmark = pytest.mark.django_db

RECORD = {"id": "a", "query": "q", "response": "r"}
BATCH = json.dumps({"items": [RECORD]}).encode()


def send(client, body=BATCH, path="traffic", **headers):
    return client.post(f"/api/v1/{path}", body, "application/json", headers=headers)


def test_a_batch_is_counted_and_sending_it_again_adds_nothing():
    app, batch = caller(), {"items": [RECORD, {"query": "q"}, 7]}
    rejections = [{"index": 1, "cause": "response is missing"}, {"index": 2, "cause": "not a JSON object"}]
    assert send(app, batch).json() == {"imported": 1, "duplicates": 0, "rejected": 2, "rejections": rejections}
    assert send(app, batch).json() == {"imported": 0, "duplicates": 1, "rejected": 2, "rejections": rejections}


def test_pairs_and_feedback_have_routes_of_their_own():
    send(caller(), {"items": [{"query": "q", "response_a": "a", "response_b": "b"}]}, "pairs")
    send(caller(), {"items": [{"id": "a", "rating": 2}]}, "feedback")
    assert (Item.objects.get().response_b, Feedback.objects.get().rating) == ("b", "2")


def test_only_a_live_token_of_the_right_scope_may_send(client):
    client.force_login(make_user())
    assert [send(who).status_code for who in (client, caller("read"), caller("admin"))] == [401, 403, 200]
    for ended in ("expires_at", "revoked_at"):
        app = caller()
        Token.objects.update(**{ended: timezone.now()})
        assert send(app).status_code == 401


def test_a_token_limited_to_a_tenant_sends_for_that_tenant():
    reply = send(caller(tenants=["acme"]), {"items": [RECORD, RECORD | {"id": "b", "tenant": "other"}]}).json()
    assert (reply["rejected"], Item.objects.get().tenant) == (1, "acme")


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("gzip", gzip.compress(BATCH[:9]) + gzip.compress(BATCH[9:])), ("deflate", zlib.compress(BATCH))],
    ids=["gzip", "deflate"],
)
def test_a_compressed_batch_is_read(encoding, body):
    assert send(caller(), body, content_encoding=encoding).json()["imported"] == 1


@pytest.mark.parametrize(
    ("body", "encoding", "status", "cause"),
    [
        (b'{"items": [', "", 400, "not valid JSON"),
        (b'{"items": ["\xe9"]}', "", 400, "not UTF-8"),
        (b"[]", "", 422, '{"items": [...]}'),
        (b'{"items": [' + b"{}," * 5000 + b"{}]}", "", 413, "limit is 5,000"),
        (gzip.compress(BATCH)[:-9], "gzip", 400, "cut off"),
        (BATCH, "br", 415, "gzip or deflate"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(body, encoding, status, cause):
    reply = send(caller(), body, content_encoding=encoding)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)


def test_a_database_outage_asks_the_sender_to_try_again(monkeypatch):
    def gone(*arguments):
        raise OperationalError("the connection is closed")

    monkeypatch.setattr("evalhub.traffic.kinds.store", gone)
    reply = send(caller())
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "2")


def test_the_send_page_lists_refusals_as_text_to_admins_who_see_every_tenant(client):
    client.force_login(make_user())
    assert "No answer has arrived yet" in client.get("/send/").text
    send(caller(), {"items": [RECORD, RECORD | {"latency_ms": "<b onmouseover=x>"}]})
    page = client.get("/send/?way=otlp").text
    assert all(words in page for words in ("The last answer arrived", "&lt;b onmouseover", "testserver/v1/traces"))
    client.force_login(make_user(tenants=["acme"]))
    assert "onmouseover" not in client.get("/send/").text
