"""The precedents of a noisy log that go against all around them."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.distinct import distinct_rows
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.learning.linear_signals import proposed_signals
from steadyhold_recognizer.rules.learning.relevant_columns import is_symbolic, sample_of
from steadyhold_recognizer.rules.learning.tree import pruned_tree

_MOST_SET_ASIDE = 0.25


def check_share(share: float) -> None:
    if not (isinstance(share, Real) and 0 <= share <= _MOST_SET_ASIDE):
        raise InputError(f"set_aside = {share!r}. Give a share from 0 to {_MOST_SET_ASIDE}, such as 0.02.")


def without_strays(
    known: Precedents, table: Floats, share: float, names: Sequence[str], seed: int, learns: bool
) -> tuple[Precedents, list[int]]:
    """Set aside the precedents that a pruned tree decides wrongly, up to a share of the rows, and list those rows.

    States with the fewest rows go first, and of those the most outnumbered. The tree may learn signals.
    """
    state_of, seen = distinct_rows(table)[1], known
    rows_at = np.bincount(state_of)
    if learns and not is_symbolic(known):
        seen = known.but(signals=tuple(proposed_signals(known, sample_of(known, seed), names)))
    agreement = np.zeros(len(known))
    for leaf in pruned_tree(seen).leaves:
        is_right = known.sets[known.set_of[leaf], known.admitting(np.repeat(leaf, rows_at[leaf])).argmax()]
        agreement[leaf[~is_right]] = is_right.mean()
    suspects = np.flatnonzero(agreement)
    suspects = suspects[np.lexsort([-agreement[suspects], rows_at[suspects]])]
    is_stray = np.zeros(len(known), bool)
    is_stray[suspects] = np.cumsum(rows_at[suspects]) <= share * len(table) + 1e-9
    return known.among(np.flatnonzero(~is_stray)), np.flatnonzero(is_stray[state_of]).tolist()
