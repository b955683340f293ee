"""What a call cost, and what a piece of work is likely to."""

from collections.abc import Sequence
from statistics import fmean

from evalhub.traffic.models import Item
from evalhub.traffic.tokens import estimate_tokens
from judges.models import Judge, RubricVersion
from judges.providers import Usage
from judges.rubrics.versions import live_judges
from judges.runs.grading import Grader, subject_of
from judges.runs.panel import orderings_of

CACHE_READ_SHARE, CACHE_WRITE_SHARE = 0.1, 1.25
ASSUMED_REPLY_TOKENS = 400


def cost_of(judge: Judge, usage: Usage) -> float | None:
    if not judge.writes:
        return 0.0 if judge.is_live else None
    if judge.input_price is None or judge.output_price is None:
        return None
    read = usage.input + usage.cache_read * CACHE_READ_SHARE + usage.cache_write * CACHE_WRITE_SHARE
    return (read * judge.input_price + usage.output * judge.output_price) / 1e6


def calls_per_item(version: RubricVersion) -> int:
    """Model calls, that is: a judge that needs no model counts for none."""
    return sum(judge.writes for judge in live_judges(version)) * len(orderings_of(version.scale))


def cost_per_item(version: RubricVersion, typical: Sequence[Item]) -> float | None:
    """From the prompts for some typical items and the length of each judge's recent replies. None without prices."""
    total = 0.0
    for judge in live_judges(version):
        if not (judge.writes and typical):
            continue
        grader = Grader(version, judge)
        prompts = [grader.prompt_for(subject_of(item)) for item in typical]
        replies = judge.calls.filter(raw_score__isnull=False).order_by("-id").values_list("output_tokens", flat=True)
        reply_tokens = fmean([tokens for tokens in replies[:200] if tokens] or [ASSUMED_REPLY_TOKENS])
        prompt_tokens = fmean(estimate_tokens(prompt.fixed) + estimate_tokens(prompt.variable) for prompt in prompts)
        cost = cost_of(judge, Usage(round(prompt_tokens), round(reply_tokens)))
        if cost is None:
            return None
        total += cost * len(orderings_of(version.scale))
    return total
