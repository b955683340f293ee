"""Which rubrics measure groundedness, and the one that is ready with no set-up."""

from django.db import IntegrityError

from judges.models import Judge, Provider, Rubric, RubricVersion
from judges.rag.methods import GROUNDEDNESS, METHODS
from judges.rubrics.versions import create_rubric


def measures_groundedness(version: RubricVersion) -> bool:
    """By its method or, as with imported scores, by its name or its judge."""
    if version.method in METHODS:
        return version.method == GROUNDEDNESS
    return version.rubric.scale_name == "0-1" and (
        "ground" in version.rubric.name.lower()
        or any(judge.provider == Provider.OVERLAP for judge in version.judges.all())
    )


def defaults_to_overlap(name: str, scale: str, method: str) -> bool:
    """Whether a rubric that says nothing of its judges gets the built-in one."""
    return scale == "0-1" and (method in METHODS or "ground" in name.lower())


def overlap_judge() -> Judge:
    """The built-in judge, which needs no declaring."""
    return Judge.objects.get_or_create(name=Provider.OVERLAP.value, defaults={"provider": Provider.OVERLAP})[0]


def ready_rubric(name: str = GROUNDEDNESS) -> Rubric:
    """A groundedness rubric that the overlap judge applies to every answer, which costs nothing."""
    method = METHODS[GROUNDEDNESS]
    try:
        return create_rubric(
            name,
            scale=method.scale,
            text=method.text,
            method=GROUNDEDNESS,
            judges=[overlap_judge()],
            actor="EvalHub",
            sampling=Rubric.Sampling.ALL,
        )
    except IntegrityError:  # Another request made it first.
        return Rubric.objects.get(name=name)
