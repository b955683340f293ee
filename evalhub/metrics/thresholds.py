"""Sets the latest answers against the limits of the policy."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.urls import reverse

from evalhub.alerts.conditions import Condition
from evalhub.metrics.policy import MetricsPolicy
from evalhub.metrics.rollups import Span, slot_start
from evalhub.metrics.selectors import tallies
from evalhub.metrics.tally import Tally

KIND = "tier0"
LONGEST_WINDOW = timedelta(hours=24)
FEWEST_OBSERVATIONS = 20
# An alert clears only this far inside its limit, so that a figure that hovers there pages once.
CLEARS_WITHIN = 0.1


@dataclass(frozen=True)
class Limit:
    setting: str
    title: str
    figure: str
    """The property of `Tally` that is limited."""
    observations: str
    """The property that counts what the figure rests on."""
    wanted: int
    """The window reaches back until it holds this many observations."""
    form: str
    priority: str

    def is_broken(self, value: float, limit: float, *, already: bool) -> bool:
        slack = CLEARS_WITHIN * limit if already else 0.0
        return value > limit - slack if self.setting.startswith("max") else value < limit + slack


LIMITS = (
    Limit("max_tool_failure_rate", "The tool failure rate", "tool_failure_rate", "tool_calls", 100, "{:.1%}", "P2"),
    Limit("max_safety_rate", "The safety-filter rate", "safety_rate", "answers", 100, "{:.1%}", "P2"),
    Limit("max_latency_p50_ms", "Median latency", "latency_p50", "timed", 30, "{:,.0f} ms", "P3"),
    Limit("max_latency_p99_ms", "p99 latency", "latency_p99", "timed", 200, "{:,.0f} ms", "P3"),
    Limit("min_mean_tokens", "Mean answer length", "mean_tokens", "answers", 30, "{:,.0f} tokens", "P3"),
    Limit("max_mean_tokens", "Mean answer length", "mean_tokens", "answers", 30, "{:,.0f} tokens", "P3"),
    Limit("min_bleu", "BLEU against the golden set", "bleu", "golden_answers", 30, "{:.1f}", "P3"),
)


def broken_limits(policy: MetricsPolicy, now: datetime, open_keys: Collection[str] = ()) -> list[Condition]:
    slots = tallies(Span.FIVE_MINUTES, now - LONGEST_WINDOW)
    conditions = []
    for limit in LIMITS:
        allowed, key = getattr(policy, limit.setting), f"{KIND}:{limit.setting}"
        if allowed is None:
            continue
        window, start = _window(slots, slot_start(now - timedelta(minutes=policy.window_minutes)), limit)
        value, observations = getattr(window, limit.figure), getattr(window, limit.observations)
        if value is None or observations < FEWEST_OBSERVATIONS:
            continue
        if limit.is_broken(value, allowed, already=key in open_keys):
            minutes = round((now - start) / timedelta(minutes=1))
            period = f"{minutes} minutes" if minutes < 120 else f"{round(minutes / 60)} hours"
            summary = (
                f"{limit.title} is {limit.form.format(value)} over the last {period}, "
                f"and the limit is {limit.form.format(allowed)}."
            )
            details = {"value": round(value, 4), "limit": allowed, "answers": window.answers}
            conditions.append(Condition(key, summary, limit.priority, reverse("traffic_metrics"), details=details))
    return conditions


def _window(slots: dict[datetime, Tally], start: datetime, limit: Limit) -> tuple[Tally, datetime]:
    window = Tally()
    for slot in reversed(slots):
        if slot < start and getattr(window, limit.observations) >= limit.wanted:
            break
        window.add(slots[slot])
        start = min(start, slot)
    return window, start
