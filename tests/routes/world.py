"""A small installation with something on every page, filled through the real pipeline. All of it is generated.

Whatever belongs to the tenant THEIRS carries SECRET, and every text carries MARKUP.
"""

from datetime import timedelta

from django.test import Client
from django.urls import reverse
from django.utils import timezone

from calibration.loop.cycles import open_cycle
from calibration.queues.draw import draw_queue
from evalhub.accounts.tokens import create_token
from evalhub.alerts.incidents import raise_alert
from evalhub.core.chores import all_chores
from judges.models import Provider
from judges.rubrics.templates import TEMPLATES
from tests.factories import make_judge, make_labels, make_rubric, make_user

OURS, THEIRS = "acme", "globex"
SECRET = "zzsecret"
MARKUP = '<answer>12</answer> <b onmouseover="alert(1)">'
REASONING = "The judge weighed"
ANSWERS = 140


def bearer(scope, tenants=()):
    secret = create_token(scope, scope=scope, tenants=tenants, actor="test")
    return Client(headers={"Authorization": f"Bearer {secret}"}, raise_request_exception=False)


def signed_in(role, **fields):
    client = Client(raise_request_exception=False)
    client.force_login(make_user(role, **fields))
    return client


def run_chores(times=1):
    for _ in range(times):
        for job in all_chores().values():
            job.work()


def _record(number):
    theirs = number % 4 > 0
    mark = SECRET if theirs else "ours"
    return {
        "id": f"{mark}-{number}",
        "timestamp": (timezone.now() - timedelta(minutes=1 + number * 20)).isoformat(),
        "tenant": THEIRS if theirs else OURS,
        "intent_class": f"{mark}-{['refund', 'delivery'][number // 4 % 2]}",
        "model": f"{mark}-model-{number // 8 % 2}",
        "query": f"Where is {mark} parcel {number}? {MARKUP}",
        "response": f"The {mark} parcel went to Mars on a sled. {MARKUP} Worth {1 + number % 5}",
        "contexts": [f"Orders of {mark} ship by road within three days. {MARKUP}"],
        "latency_ms": 300 + number,
        "note": f"{mark} {MARKUP}",
    }


def _too_kind(request):
    worth = request.answer[-1:]
    return f"{REASONING} {request.question}\n<score>{min(int(worth) + 2, 5) if worth.isdigit() else 3}</score>"


def build(fake_model):
    fake_model.script = _too_kind
    judge = make_judge("local", provider="openai", base_url=fake_model.base_url(), input_price=1, output_price=2)
    rubric = make_rubric(judges=[judge], text=TEMPLATES["quality"].text, sampling="all")
    overlap = make_judge("overlap", provider=Provider.OVERLAP)
    # GROUNDED

    product, records = bearer("ingest"), [_record(number) for number in range(ANSWERS)]
    ratings = [{"id": record["id"], "rating": "down", "comment": record["query"]} for record in records[:8]]
    for route, items in ("traffic", records), ("feedback", ratings):
        assert product.post(f"/api/v1/{route}", {"items": items}, content_type="application/json").json()["imported"]
    run_chores(2)

    queue = rubric.queues.first() or draw_queue(rubric)
    items = [place.item for place in queue.items.select_related("item")]
    for name, labelled in ("ada", items[2:]), ("bo", items[2:40]):
        make_labels(rubric, labelled, [int(item.response[-1]) for item in labelled], annotator=name, queue=queue)
    open_cycle(rubric, cause="A test.", actor="test")
    raise_alert("test", f"Quality fell for {THEIRS} on {SECRET}-refund.")
    admin = signed_in("admin")
    admin.post(reverse("bias_new"), {"rubric": rubric.name, "size": 20})
    admin.post(reverse("start_draft", args=[rubric.name, rubric.active.pk]))
    run_chores(3)
    return rubric
