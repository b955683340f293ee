"""EvalHub's statistics, on plain lists and arrays. Nothing here needs Django."""

from evalhub.stats.drift import detect_drift
from evalhub.stats.estimate import Estimate
from evalhub.stats.judge_agreement import Agreement, agreement

__all__ = ["Agreement", "Estimate", "agreement", "detect_drift"]
