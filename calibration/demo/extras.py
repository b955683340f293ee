"""What the demo shows besides the weekly loop: an experiment, a golden set, and the guard at work."""

from datetime import datetime

from calibration.demo import traffic
from calibration.demo.shops import SHOPS, topics_of
from calibration.experiments.pairing import form_pairs
from evalhub.metrics.golden import Golden
from evalhub.traffic.intake import ingest
from evalhub.transfer.kinds import Row
from judges.guard.checking import guard_answer
from judges.models import Rubric

LATEST, PREVIOUS = "assistant-3", "assistant-2.1"


def add_todays_extras(now: datetime, *, actor: str) -> None:
    golden = [
        {"query": question, "reference": f"{topic.key} {topic.detail}"}
        for shop in (SHOPS[0], SHOPS[-1])
        for topic in topics_of(shop.name)
        for question in topic.questions
        if "{" not in question
    ]
    Golden(actor=actor).load([Row(line, cells) for line, cells in enumerate(golden, 1)])

    # The previous release answers some of the same questions, as it would in a shadow test.
    asked = traffic.conversations(0, now, count=140, tag="test-")
    shadow = [
        {"id": f"{r['id']}-shadow", "model": PREVIOUS, "response": traffic.another_answer(r, PREVIOUS)} for r in asked
    ]
    ingest([*asked, *(record | changes for record, changes in zip(asked, shadow, strict=True))])
    form_pairs(Rubric.objects.get(name="preference"), PREVIOUS, LATEST, actor=actor)

    for record in traffic.conversations(0, now, count=60, tag="guarded-"):
        if guard_answer(record).regenerate:
            second = {"id": f"{record['id']}-again", "response": traffic.another_answer(record, LATEST)}
            guard_answer(record | second | {"regeneration_of": record["id"]})
