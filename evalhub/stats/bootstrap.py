"""The bootstrap within strata, as matrix arithmetic.

A resample is a row of weights, so one array operation computes a statistic for every resample. Items that are
alike in all that matters are merged into a cell first, and 500 labels on a five-point scale make under 100 cells.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evalhub.stats.estimate import Floats, Integers

RESAMPLES = 2000
_NUMBERS_PER_BATCH = 100_000  # Bounds memory whatever the sample's size, and keeps a batch in the processor's cache.
_ITEMS_PER_CELL = 10  # Above this, one multinomial draw per cell is cheaper than one index per item.


@dataclass(frozen=True)
class Cells:
    columns: Floats
    """One row per column given to `merge`, one entry per cell."""
    weight: Floats
    count: Integers
    stratum: Integers

    @classmethod
    def merge(cls, *columns: Floats, weights: Floats, strata: Integers) -> "Cells":
        """Cells come out sorted, so the order in which items were loaded cannot change an interval."""
        rows, count = np.unique(np.column_stack([strata, weights, *columns]), axis=0, return_counts=True)
        return cls(rows[:, 2:].T, rows[:, 1], count, rows[:, 0].astype(np.intp))

    def bootstrap(self, statistic: Callable[[Floats], Floats], *, seed: int) -> tuple[Floats, Floats]:
        """The statistic on the sample itself, and on each resample.

        `statistic` takes a matrix whose rows are the cells' shares of the total weight, and answers row by row.
        """
        random = np.random.default_rng(seed)
        batch = max(1, _NUMBERS_PER_BATCH // len(self.count))
        resampled = [
            statistic(self._shares(self._draw(random, min(batch, RESAMPLES - done))))
            for done in range(0, RESAMPLES, batch)
        ]
        return statistic(self._shares(self.count[None, :]))[0], np.concatenate(resampled)

    def _shares(self, counts: Integers) -> Floats:
        mass = counts * self.weight
        return mass / mass.sum(axis=1, keepdims=True)

    def _draw(self, random: np.random.Generator, resamples: int) -> Integers:
        by_stratum = np.split(self.count, np.flatnonzero(np.diff(self.stratum)) + 1)
        return np.hstack([_draw_stratum(random, count, resamples) for count in by_stratum])


def _draw_stratum(random: np.random.Generator, count: Integers, resamples: int) -> Integers:
    items, cells = int(count.sum()), len(count)
    if items > _ITEMS_PER_CELL * cells:
        return random.multinomial(items, count / items, size=resamples)
    drawn = np.repeat(np.arange(cells), count)[random.integers(items, size=(resamples, items))]
    drawn += cells * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=resamples * cells).reshape(resamples, cells)
