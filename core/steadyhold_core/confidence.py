"""What a count of successes says about their true rate, and how a bound is rounded so that it stays true."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from steadyhold_core.errors import InputError


def clopper_pearson(successes: int, trials: int, confidence: float = 0.95) -> float:
    """Give the exact one-sided lower bound on a success rate, from independent trials.

    For an upper bound on the failure rate, take it from 1.
    """
    if not 0 <= successes <= trials:
        raise InputError(f"{successes} successes in {trials} trials is impossible.")
    if not 0 < confidence < 1:
        raise InputError(f"confidence = {confidence} must lie between 0 and 1, such as 0.95.")
    if successes == 0:
        return 0.0
    from scipy.special import betaincinv

    return float(betaincinv(successes, trials - successes + 1, 1 - confidence))


def percent_at_least(share: float, places: int = 1) -> str:
    """Word a share as a percentage, rounded down to `places` decimals. Only the whole is 100%."""
    percent = (100 * Decimal(repr(float(share)))).quantize(Decimal(10) ** -places, ROUND_FLOOR)
    return f"{percent.normalize():f}%"


def round_down(value: float, digits: int) -> float:
    """Round a lower bound to `digits` significant digits."""
    return _rounded(repr(float(value)), digits, ROUND_FLOOR)


def round_up(value: float, digits: int) -> float:
    """Round an upper bound to `digits` significant digits. Three steps of 0.1 s take 0.3 s, not 0.3001."""
    return _rounded(f"{value:.15g}", digits, ROUND_CEILING)


def _rounded(number: str, digits: int, rounding: str) -> float:
    rounded = float(Context(digits, rounding).create_decimal(number))
    return rounded if math.isfinite(rounded) else float(number)
