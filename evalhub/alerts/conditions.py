"""For watchers that look at everything of one kind at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from evalhub.alerts.incidents import raise_alert, resolve_alert
from evalhub.alerts.models import Alert


@dataclass(frozen=True)
class Condition:
    key: str
    summary: str
    priority: str
    path: str
    tenant: str = ""
    details: dict[str, Any] = field(default_factory=dict)


def open_alerts(kind: str) -> dict[str, Alert]:
    return {alert.key: alert for alert in Alert.objects.filter(key__startswith=f"{kind}:", resolved_at=None)}


def keep_alerts(kind: str, conditions: Iterable[Condition]) -> None:
    """Make these the open alerts of their kind: raise the new ones, and resolve the others."""
    standing = {condition.key: condition for condition in conditions}
    for condition in standing.values():
        raise_alert(**vars(condition))
    for key in open_alerts(kind).keys() - standing.keys():
        resolve_alert(key)
