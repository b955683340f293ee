"""Can the judge be trusted?"""

from dataclasses import dataclass

from django.urls import reverse

from calibration.agreement.report import Report, measure
from calibration.agreement.scope import parameters_of
from calibration.models import Queue
from judges.drift.scores import Tenants
from judges.models import Rubric


@dataclass(frozen=True)
class Trust:
    report: Report
    queue: Queue | None
    """The latest, which the report may not be about."""

    @property
    def is_measured(self) -> bool:
        return self.report.state != "too_few"

    @property
    def tone(self) -> str:
        return self.report.tone if self.report.has_kappa else ""

    @property
    def url(self) -> str:
        return reverse("agreement", query=parameters_of(self.report))


def trust_in(rubric: Rubric, tenants: Tenants) -> Trust:
    """This week's κ or, while its queue has too few labels, last week's."""
    latest, previous = [*rubric.queues.order_by("-week")[:2], None, None][:2]
    report = measure(rubric, queue=latest, tenants=tenants)
    if report.state == "too_few" and previous:
        earlier = measure(rubric, queue=previous, tenants=tenants)
        report = report if earlier.state == "too_few" else earlier
    return Trust(report, latest)
