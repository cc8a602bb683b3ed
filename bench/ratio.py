"""The ratio of two series of times that were taken in the same rounds."""

from __future__ import annotations

import itertools
import random
import statistics
from typing import NamedTuple


class Ratio(NamedTuple):
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.low:.3f} to {self.high:.3f})"


def ratio_of(times: list[float], bare: list[float], copies: int) -> Ratio:
    """The median of the rounds' ratios, and its 95% interval by the bootstrap.

    Round r used copy r % copies. A copy keeps its own speed for life, so whole copies are drawn, and not single rounds.
    """
    ratios = [time / base for time, base in zip(times, bare)]
    by_copy = [ratios[copy::copies] for copy in range(copies)]
    chance = random.Random(0)
    medians = [statistics.median(itertools.chain(*chance.choices(by_copy, k=copies))) for _ in range(2000)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return Ratio(statistics.median(ratios), low, high)
