"""Opening and closing incidents. Both may be called every time a condition is checked."""

from typing import Any

from django.utils import timezone

from evalhub.alerts.models import Alert


def raise_alert(
    key: str,
    summary: str,
    *,
    priority: str = "P3",
    path: str = "",
    tenant: str = "",
    details: dict[str, Any] | None = None,
) -> Alert:
    facts = {"summary": summary, "priority": priority, "path": path, "tenant": tenant, "details": details or {}}
    return Alert.objects.get_or_create(key=key, resolved_at=None, defaults=facts)[0]


def resolve_alert(key: str) -> None:
    Alert.objects.filter(key=key, resolved_at=None).update(resolved_at=timezone.now())
