"""All that the guard needs before it can call a judge. One query tells whether the last one built still holds."""

from dataclasses import dataclass

from evalhub.core.rows import execute
from evalhub.traffic.redaction import Redaction
from judges.guard.panel import graders_of, guard_rubric
from judges.guard.rules import GuardPolicy
from judges.models import RubricVersion
from judges.runs.grading import Grader

# A version changes only when an erasure takes a quotation or a worked example, or an import adds a judge.
_FINGERPRINT = """
    WITH used AS (
        SELECT id, text, examples FROM judges_rubricversion WHERE id IN (
            SELECT coalesce(maps_id, version.id)
            FROM judges_rubric JOIN judges_rubricversion version ON version.id = active_version_id
        )
    )
    SELECT md5(concat(
        ARRAY(SELECT policy FROM core_policy policy ORDER BY section),
        ARRAY(SELECT judge FROM judges_judge judge ORDER BY id),
        ARRAY(SELECT rubric FROM judges_rubric rubric ORDER BY id),
        ARRAY(SELECT text FROM used ORDER BY id),
        (SELECT max(id) FROM judges_rubricversion_judges),
        ARRAY(
            SELECT text_removed FROM traffic_item WHERE id = ANY (ARRAY(
                SELECT (example ->> 'item')::int8 FROM used, jsonb_array_elements(examples) AS example
            )) ORDER BY id
        )
    ))
"""


@dataclass(frozen=True)
class Setup:
    """Threads share it, so nothing in it may be changed."""

    policy: GuardPolicy
    redaction: Redaction
    version: RubricVersion
    graders: list[Grader]


_latest: dict[str, Setup] = {}


def current_setup() -> Setup:
    before = _fingerprint()
    if (setup := _latest.get(before)) is None:
        setup = _build()
        if _fingerprint() == before:  # Otherwise it was built from other rows than the fingerprint names.
            _latest.clear()
            _latest[before] = setup
    return setup


def _fingerprint() -> str:
    return execute(_FINGERPRINT)[0][0]


def _build() -> Setup:
    policy = GuardPolicy.load()
    rubric = guard_rubric(policy)
    return Setup(policy, Redaction.load(), rubric.active, graders_of(rubric, policy))
