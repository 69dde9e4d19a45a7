"""Where a label is a level for each of several inputs, trying a list for each."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.fitting import rough_boxes
from steadyhold_recognizer.rules.input_lists import MAX_INPUTS, InputList, Law
from steadyhold_recognizer.rules.learning.relevant_columns import Fitted, learnt_list
from steadyhold_recognizer.rules.lookup.prediction import actions_of
from steadyhold_recognizer.signals import Signal, extend
from steadyhold_recognizer.states import Label


class Inputs(NamedTuple):
    names: Sequence[str]
    levels: list[tuple[str, ...]]
    table: Integers
    """The position of the label for each combination of levels."""


def inputs_of(labels: Sequence[Label], names: Sequence[str] | None) -> Inputs | None:
    """Give the inputs, if the labels are all the combinations of some levels, written as "(0.5, -1)"."""
    if not all(isinstance(label, str) and label[:1] + label[-1:] == "()" for label in labels):
        return None
    parts = [str(label)[1:-1].split(", ") for label in labels]
    if len(set(map(len, parts))) > 1 or not 2 <= len(parts[0]) <= MAX_INPUTS:
        return None
    levels = [tuple(dict.fromkeys(column)) for column in zip(*parts, strict=True)]
    names = [f"u{place}" for place in range(len(levels))] if names is None else list(map(str, names))
    # With a combination missing, the lists together could choose an action that the table never took.
    if math.prod(map(len, levels)) != len(labels) or not len(levels) == len(set(names) - {""}) == len(names):
        return None
    table = np.empty(list(map(len, levels)), np.int64)
    for code, row in enumerate(parts):
        table[tuple(map(tuple.index, levels, row))] = code
    return Inputs(names, levels, table)


def may_be_shorter_apart(sample: Precedents, inputs: Inputs, together: int, seed: int) -> bool:
    """Whether rough lists for each input have no more rules than the rough list for all `together`."""
    lengths = accumulate(fitted.rules for fitted in _in_turn(sample, inputs, None, seed))
    return all(length <= together for length in lengths)


def law_apart(
    known: Precedents, inputs: Inputs, names: Sequence[str], seed: int
) -> tuple[Law, tuple[Signal, ...]] | None:
    """Give a list for each input, and their signals. None, if the lists meet in too many ways."""
    fits = list(_in_turn(known, inputs, names, seed))
    signals = tuple(signal for fitted in fits for signal in fitted.signals)
    lists, first = [], len(names)
    for name, levels, (boxes, own, _) in zip(inputs.names, inputs.levels, fits, strict=True):
        columns = np.append(np.arange(len(names)), first + np.arange(len(own)))
        lists.append(InputList(name, levels, boxes.spread(columns, len(names) + len(signals))))
        first += len(own)
    law = Law(tuple(lists), inputs.table)
    try:
        law.flattened()
    except InputError:
        return None
    return law, signals


def _in_turn(known: Precedents, inputs: Inputs, names: Sequence[str] | None, seed: int) -> Iterator[Fitted]:
    """Fit each input to the levels that go with what the lists before it chose. Without `names`, only roughly."""
    admitted, set_of = known.sets[:, inputs.table], known.set_of
    for levels in inputs.levels:
        sets, places = np.unique(
            admitted.reshape(len(admitted), len(levels), -1).any(axis=2), axis=0, return_inverse=True
        )
        own = known.but(sets=sets, set_of=places.ravel()[set_of])
        fitted = Fitted(rough_boxes(own, seed)) if names is None else learnt_list(own, names, seed)
        yield fitted
        chosen = actions_of(fitted.boxes, extend(known.states, fitted.signals))
        pairs, set_of = np.unique(set_of * len(levels) + chosen, return_inverse=True)
        admitted = admitted[pairs // len(levels), pairs % len(levels)]
