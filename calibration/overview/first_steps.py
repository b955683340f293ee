"""The way from an empty installation to a first κ."""

from dataclasses import dataclass

from calibration.models import Cycle
from calibration.overview.trust import Trust
from evalhub.stats.judge_agreement import MINIMUM_LABELS
from evalhub.traffic.models import Item
from judges.models import Judge, Rubric, Status

STEPS = ("traffic", "judge", "rubric", "scores", "queue", "labels")


@dataclass(frozen=True)
class FirstSteps:
    done: dict[str, bool]
    scored: int
    """Counted up to `needed`."""
    pending: bool
    labelled: int
    paused: Judge | None
    needed: int = MINIMUM_LABELS

    @property
    def current(self) -> str:
        return next(step for step in STEPS if not self.done[step])

    @property
    def finished(self) -> int:
        return sum(self.done.values())


def first_steps(rubric: Rubric | None, trust: Trust | None) -> FirstSteps | None:
    """None once there has been a κ."""
    measured = Cycle.objects.filter(finished_at__isnull=False).exclude(outcome="too_few")
    if (trust and trust.is_measured) or measured.exists():
        return None
    scored, pending = 0, False
    if rubric:
        scored = rubric.active.verdicts.filter(status=Status.SCORED, weight__gt=0)[:MINIMUM_LABELS].count()
        pending = rubric.active.verdicts.filter(status=Status.PENDING).exists()
    judges = list(Judge.objects.all())
    done = {
        "traffic": Item.objects.exists(),
        "judge": bool(judges),
        "rubric": rubric is not None and rubric.active.judges.exists(),
        "scores": scored >= MINIMUM_LABELS,
        "queue": bool(trust and trust.queue),
        "labels": False,
    }
    paused = next((judge for judge in judges if judge.pause_reason), None)
    return FirstSteps(done, scored, pending, trust.report.n if trust else 0, paused)
