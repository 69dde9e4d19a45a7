"""From precedents to their law: one list or one for each input, with signals that are given or learnt."""

from collections.abc import Sequence

from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.fitting import MOST_SHORTENED, fit_boxes, rough_boxes
from steadyhold_recognizer.rules.guards import shrunk_to_fit
from steadyhold_recognizer.rules.input_lists import Law
from steadyhold_recognizer.rules.learning.linear_signals import numbered
from steadyhold_recognizer.rules.learning.listed_inputs import inputs_of, law_apart, may_be_shorter_apart
from steadyhold_recognizer.rules.learning.relevant_columns import (
    is_symbolic,
    learnt_list,
    list_on_signals,
    sample_of,
)
from steadyhold_recognizer.signals import Signal
from steadyhold_recognizer.states import Label


def law_on_given_signals(known: Precedents, labels: tuple[Label, ...], seed: int) -> tuple[Precedents, Law]:
    """Give one list, and the precedents with the guard cubes that it leaves them."""
    if not known.signals:
        return known, Law.single(fit_boxes(known, seed), labels)
    boxes = list_on_signals(known, seed).boxes
    return shrunk_to_fit(known, boxes), Law.single(boxes, labels)


def learnt_law(
    known: Precedents,
    labels: tuple[Label, ...],
    names: Sequence[str],
    input_names: Sequence[str] | None,
    seed: int,
) -> tuple[Precedents, Law]:
    """Give the shorter of one list and a list for each input, and the precedents with its signals and guard cubes."""
    apart, inputs = None, inputs_of(labels, input_names)
    # Where a state admits several actions, two lists may each be right on its cube and be wrong together.
    if inputs is not None and (known.may_shrink or known.choices.max() == 1):
        sample = known.among(sample_of(known, seed))
        together = len(rough_boxes(sample, seed).actions)
        # Rough lists have no signals, so they judge only where a trial in full would be slow or learn none.
        if (sample is known and not is_symbolic(known)) or may_be_shorter_apart(
            sample, inputs, together, seed
        ):
            apart = law_apart(known, inputs, names, seed)
        if apart and MOST_SHORTENED * apart[0].rule_count <= together:
            return _settled(known, *apart, names)
    single = learnt_list(known, names, seed)
    if apart and apart[0].rule_count < single.rules:
        return _settled(known, *apart, names)
    law = Law.single(single.boxes, labels)
    return (
        _settled(known, law, single.signals, names)
        if single.may_cut_cubes or single.signals
        else (known, law)
    )


def _settled(
    known: Precedents, law: Law, signals: tuple[Signal, ...], names: Sequence[str]
) -> tuple[Precedents, Law]:
    law, signals = law.without_idle(signals)
    return shrunk_to_fit(known.but(signals=numbered(signals, names)), law.flattened()[0]), law
