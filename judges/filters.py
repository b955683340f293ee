"""Filters on verdicts."""

from django.db.models import Q

from evalhub.stats.scales import Scale


def is_low(scale: Scale) -> Q:
    """`Scale.is_low` as a query."""
    if not scale.ordered:
        return Q(score__in=scale.low_labels)
    return Q(score__lte=2) if scale.name == "1-4" else Q(score__lt=scale.cuts[len(scale.low_labels) - 1])
