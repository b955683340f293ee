"""A cycle works on the labels as they stood when it began, so that a late label can't shift the ground under it."""

from typing import Any

import numpy as np

from calibration.agreement.labelled import LabelledSet
from calibration.models import Cycle

_ARRAYS: dict[str, type] = {"item_ids": np.int64, "held_out": bool, "human": float, "weights": float, "strata": str}


def freeze(labelled: LabelledSet) -> dict[str, Any]:
    return {name: getattr(labelled, name).tolist() for name in _ARRAYS} | {"weighted": labelled.weighted}


def _thaw(cycle: Cycle) -> LabelledSet:
    arrays: dict[str, Any] = {name: np.array(cycle.labels[name], dtype=kind) for name, kind in _ARRAYS.items()}
    return LabelledSet(**arrays, weighted=cycle.labels["weighted"])


def train_of(cycle: Cycle) -> LabelledSet:
    labelled = _thaw(cycle)
    return labelled.where(~labelled.held_out)


def held_out_of(cycle: Cycle) -> LabelledSet:
    labelled = _thaw(cycle)
    return labelled.where(labelled.held_out)
