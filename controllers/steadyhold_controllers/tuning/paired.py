"""How two controllers differ on the same starts and noise, with 95% confidence intervals."""

import math
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.confidence import clopper_pearson


class PairedDifference(NamedTuple):
    """The first controller's mean less the second's. NaN where there are too few pairs to tell."""

    mean: float
    low: float
    high: float
    pairs: int
    base: float
    """The second controller's mean, on the same pairs."""
    higher: int = 0
    lower: int = 0
    """In how many pairs the first controller's value is the higher, and the lower."""

    @property
    def usual_sign(self) -> int:
        """The sign that most pairs have, by the exact sign test; 0 if that is not shown.

        A few very bad runs can widen the mean's interval past zero, though nearly every pair points one way.
        """
        most, unequal = max(self.higher, self.lower), self.higher + self.lower
        return int(np.sign(self.higher - self.lower)) if clopper_pearson(most, unequal, 0.975) > 0.5 else 0


def paired_difference(first: Floats, second: Floats) -> PairedDifference:
    """Student's interval, over the runs in which both controllers have a value."""
    from scipy.special import stdtrit

    both = np.isfinite(first) & np.isfinite(second)
    differences, pairs = first[both] - second[both], int(both.sum())
    if pairs < 2:
        return PairedDifference(math.nan, math.nan, math.nan, pairs, math.nan)
    mean = float(differences.mean())
    reach = float(stdtrit(pairs - 1, 0.975) * differences.std(ddof=1) / math.sqrt(pairs))
    signs = int((differences > 0).sum()), int((differences < 0).sum())
    return PairedDifference(mean, mean - reach, mean + reach, pairs, float(second[both].mean()), *signs)


def paired_rate_difference(first: Flags, second: Flags) -> PairedDifference:
    """The difference of two success rates. Student's interval would have no width where all runs agree.

    This one joins exact bounds on the shares of runs that only the one, and only the other, succeeds in.
    """
    pairs, one_sided = len(first), 1 - 0.05 / 4
    gained, lost = int((first & ~second).sum()), int((second & ~first).sum())

    def least_excess(more: int, fewer: int) -> float:
        return clopper_pearson(more, pairs, one_sided) - 1 + clopper_pearson(pairs - fewer, pairs, one_sided)

    low, high = least_excess(gained, lost), -least_excess(lost, gained)
    return PairedDifference((gained - lost) / pairs, low, high, pairs, float(second.mean()), gained, lost)
