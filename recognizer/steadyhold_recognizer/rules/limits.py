"""Refusing early a table whose exact list would be too long to make, as that of a large noisy log is."""

import math
from collections.abc import Sequence

from steadyhold_core.errors import InputError

MAX_RULES = 100_000
MAX_PEELING = 10**10
"""Rules times states, since peeling a rule passes over all states that remain."""
_RECENT = 64


def check_outlook(sizes: Sequence[int], remaining: int, is_peeling: bool) -> None:
    """`sizes` says how many states each rule so far took. Later rules take fewer, so this errs on the low side."""
    if len(sizes) % _RECENT == 0:
        more = remaining * _RECENT // sum(sizes[-_RECENT:])
        most = len(sizes) + MAX_PEELING // max(remaining, 1) if is_peeling else math.inf
        check_rule_count(len(sizes) + more, most)


def check_rule_count(expected: float, most: float = math.inf) -> None:
    if expected > (most := min(most, MAX_RULES)):
        raise InputError(
            f"A list with no error on this table would have some {float(f'{expected:.2g}'):,.0f} rules or "
            f"more, and the limit for it is {most:,}. If its actions are noisy, give --set-aside 0.05 "
            "(set_aside= in Python); otherwise fit a sample of the rows."
        )
