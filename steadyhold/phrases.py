"""Numbers and lists as sentences and axes write them."""

import math
from collections.abc import Sequence
from numbers import Integral

from steadyhold_core.confidence import round_down


def number(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return "none"
    whole = isinstance(value, Integral) or (abs(value) < 1e6 and abs(value) >= 10 ** (digits - 1))
    text = f"{round(value):,}" if whole else f"{value + 0.0:.{digits}g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("-", "−")


def amount(value: float, unit: str, digits: int = 4) -> str:
    return f"{number(value, digits)} {unit}".rstrip()


def percent(share: float) -> str:
    """Near 100% it takes more digits: rounding up would claim that nothing failed."""
    return f"{number(100 * share, share_digits(share))}%"


def rounded_down(share: float) -> float:
    """A lower bound on a share, to the digits that `percent` shows."""
    return round_down(share, share_digits(share))


def share_digits(share: float) -> int:
    return 1 - math.floor(math.log10(1 - share)) if 0.99 < share < 1 else 3


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
