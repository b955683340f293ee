from judges.models import Rubric, RubricVersion


def rubric_text(rubric: Rubric, version: RubricVersion) -> str:
    """What people label by. A version that came with imported scores has no text, so the newest text stands in."""
    return version.text or rubric.versions.exclude(text="").values_list("text", flat=True).last() or ""
