"""The free metrics over a period, as charts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.utils import timezone

from evalhub.core.charts import Chart, Series, bar_chart, line_chart
from evalhub.core.days import latest_days
from evalhub.core.links import answers_url
from evalhub.metrics.policy import MetricsPolicy
from evalhub.metrics.rollups import Span
from evalhub.metrics.selectors import daily_tallies, latest_traffic_day, tallies
from evalhub.metrics.tally import Tally

PERIODS = {"24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days"}


@dataclass(frozen=True)
class Period:
    unit: str
    starts: Sequence[date | datetime]
    """In local time."""
    days: Sequence[date]
    tallies: list[Tally]

    @property
    def total(self) -> Tally:
        return Tally.of(self.tallies)


def period_of(name: str, tenants: Sequence[str] | None) -> Period:
    if name == "24h":
        return _hours(tenants)
    days = latest_days(int(name.removesuffix("d")), latest_traffic_day(tenants))
    by_day = daily_tallies(days[0], tenants)
    return Period("Day", days, days, [by_day.get(day, Tally()) for day in days])


def _hours(tenants: Sequence[str] | None) -> Period:
    now = timezone.now()
    first = now - timedelta(hours=23, minutes=timezone.localtime(now).minute, seconds=now.second)
    first = first.replace(microsecond=0)
    by_hour: dict[int, Tally] = defaultdict(Tally)
    for start, tally in tallies(Span.FIVE_MINUTES, first, tenants).items():
        by_hour[(start - first) // timedelta(hours=1)].add(tally)
    starts = [timezone.localtime(first + timedelta(hours=hour)).replace(tzinfo=None) for hour in range(24)]
    return Period("Hour", starts, [start.date() for start in starts], [by_hour[hour] for hour in range(24)])


def charts_of(period: Period, policy: MetricsPolicy, tenant: str) -> list[tuple[str, Chart | None, str]]:
    """Each chart's title, the chart unless there is nothing to draw, and how to fill it."""
    axis = f"{period.unit} ({timezone.get_current_timezone_name()})"

    def series(name: str, figure: str, only: str = "") -> Series:
        links = [answers_url(day=day, tenant=tenant, only=only) for day in period.days]
        return Series(name, period.starts, [getattr(tally, figure) for tally in period.tallies], links=links)

    def lines(title: str, lines: list[Series], y_format: str, limits: dict[str, float | None]) -> Chart | None:
        values = [value for line in lines for value in line.y if value is not None]
        if not values:
            return None
        # A limit far above the figures would flatten them.
        near = {name: limit for name, limit in limits.items() if limit is not None and limit <= 5 * max(values)}
        top = 1.15 * max(*values, *near.values(), 0.01)
        return line_chart(title, lines, x_title=axis, y_format=y_format, y_range=(0, top), thresholds=near)

    latency = [series("p50", "latency_p50"), series("p99", "latency_p99")]
    latency_limits = {"p50 limit": policy.max_latency_p50_ms, "p99 limit": policy.max_latency_p99_ms}
    length_limits = {"Lower limit": policy.min_mean_tokens, "Upper limit": policy.max_mean_tokens}
    failures, safety = series("Failed", "tool_failure_rate", "tool_failures"), series("Fired", "safety_rate", "safety")
    figures = [
        ("Latency, in milliseconds", latency, ",.0f", latency_limits, "Send latency_ms with each answer."),
        ("Mean length, in tokens", [series("Tokens", "mean_tokens")], ",.0f", length_limits, ""),
        ("Tool calls that failed", [failures], ".1%", {"Limit": policy.max_tool_failure_rate},
         "Send tool_calls and tool_failures with each answer."),
        ("Answers that tripped the safety filter", [safety], ".1%", {"Limit": policy.max_safety_rate},
         "Send safety_triggered with each answer."),
        ("BLEU against the golden set", [series("BLEU", "bleu")], ".1f", {"Limit": policy.min_bleu},
         "No answer in this period was to a question of the golden set."),
    ]  # fmt: skip
    return [
        ("Answers", bar_chart("Answers", [series("Answers", "answers")], x_title=axis), ""),
        *((title, lines(title, drawn, form, limits), hint) for title, drawn, form, limits, hint in figures),
    ]
