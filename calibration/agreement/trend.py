"""κ week by week. Each version is a line of its own, since a trend never mixes versions."""

from collections.abc import Sequence

from calibration.agreement.labelled import labelled_set
from calibration.agreement.report import Report, measure
from judges.models import Judge, Rubric, RubricVersion

WEEKS = 13


def weekly_reports(
    rubric: Rubric, *, version: RubricVersion, judge: Judge | None = None, tenants: Sequence[str] | None = None
) -> list[Report]:
    """Oldest first: each queue under `version` and, for the joint verdict, under the version that it was drawn with."""
    reports = []
    for queue in reversed(rubric.queues.select_related("version").order_by("-week")[:WEEKS]):
        labelled = labelled_set(rubric, queue=queue, tenants=tenants)
        for shown in [version] if judge or queue.version == version else [queue.version, version]:
            reports.append(measure(rubric, queue=queue, version=shown, judge=judge, tenants=tenants, labelled=labelled))
    return [report for report in reports if report.has_kappa]
