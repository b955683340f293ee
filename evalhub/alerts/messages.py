"""What each kind of channel is sent. An alert's words may quote traffic, so they stay text everywhere."""

import hmac
import html
import json
import time
from typing import Any
from uuid import UUID

from django.conf import settings

from evalhub.alerts.models import Alert, Channel, Delivery

# PagerDuty has no priority field; these give high and low urgency on a service with dynamic notifications.
_SEVERITIES = {"P2": "error", "P3": "warning"}
_MAX_DETAILS_BYTES = 100_000  # PagerDuty refuses a body over 512 KB.


def build_message(kind: str, alert: Alert, event: str, incident: UUID, secret: str) -> tuple[bytes, dict[str, str]]:
    """The body and the headers."""
    headers = {"Content-Type": "application/json"}
    if kind == Channel.Kind.PAGERDUTY:
        return _encode({"routing_key": secret, **_pagerduty(alert, event, incident)}), headers
    if kind == Channel.Kind.SLACK:
        return _encode(_slack(alert, event)), headers
    body = _encode({"event": event, "incident": incident, "alert": describe(alert)})
    timestamp = str(int(time.time()))
    signature = hmac.digest(secret.encode(), f"{timestamp}.".encode() + body, "sha256").hex()
    return body, headers | {
        "EvalHub-Delivery": f"{incident}-{event}",
        "EvalHub-Timestamp": timestamp,
        "EvalHub-Signature": f"sha256={signature}",
    }


def describe(alert: Alert) -> dict[str, Any]:
    return {
        **{name: getattr(alert, name) for name in ("id", "key", "kind", "priority", "summary", "tenant", "details")},
        "url": _link(alert),
        "raised_at": alert.raised_at.isoformat(),
        "resolved_at": alert.resolved_at and alert.resolved_at.isoformat(),
    }


def _pagerduty(alert: Alert, event: str, incident: UUID) -> dict[str, Any]:
    message: dict[str, Any] = {"event_action": event, "dedup_key": f"evalhub-{incident}"}
    if event == Delivery.Event.TRIGGER:
        details = alert.details if len(_encode(alert.details)) <= _MAX_DETAILS_BYTES else {}
        message["payload"] = {
            "summary": alert.summary[:1024],
            "source": "EvalHub",
            "severity": _SEVERITIES[alert.priority],
            "custom_details": {**details, "priority": alert.priority, "key": alert.key},
        }
        if link := _link(alert):
            message["links"] = [{"href": link, "text": "Open in EvalHub"}]
    return message


def _slack(alert: Alert, event: str) -> dict[str, Any]:
    heading = "Resolved" if event == Delivery.Event.RESOLVE else alert.priority
    words = f"EvalHub, {heading}: {alert.summary[:500]}"
    blocks = [{"type": "section", "text": {"type": "plain_text", "text": _escape(words), "emoji": False}}]
    if link := _link(alert):
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": f"<{_escape(link)}|Open in EvalHub>"}})
    return {"text": _escape(words), "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _escape(text: str) -> str:
    """Slack wants exactly &, < and > escaped; otherwise a quoted <!channel> pings everyone."""
    return html.escape(text, quote=False)


def _link(alert: Alert) -> str:
    return f"{settings.SITE_URL}{alert.path or '/alerts/'}" if settings.SITE_URL else ""


def _encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, default=str).encode()
