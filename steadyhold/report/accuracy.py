"""How often a classifier of any kind gives the right action on states that it was not fitted to."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from steadyhold.design.estimation import seen_names
from steadyhold.phrases import rounded_down
from steadyhold.report.document import SHARE, Block, Cell, Note, Tabular
from steadyhold.report.study import Study
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.synthesis.sampling import scattered
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError, PlantError
from steadyhold_recognizer.methods.avo.generalization import held_out_accuracy

_SAMPLE = 2000
_FEWEST_FRESH = 20
_MOST_REFITTED = 5000


def visited_states(study: Study) -> tuple[Floats, Floats]:
    """The true features, and what the controller saw, at each recorded step. Both have what an estimator adds."""
    records = study.records or study.drawn
    if records is None:
        nothing = np.empty((0, len(study.subject.seen_names)))
        return nothing, nothing
    true = np.concatenate(
        [records.relative[:, :-1], records.measured[..., records.features.shape[2] :]], axis=2
    )
    simulated = (np.isfinite(true) & np.isfinite(records.measured)).all(axis=2)
    return true[simulated], records.measured[simulated]


def sampled(count: int, random: np.random.Generator) -> Integers:
    """The places of enough of `count` states to work figures out from."""
    return random.choice(count, min(count, _SAMPLE), replace=False)


def accuracy(study: Study, controller: Controller, visited: Floats, random: np.random.Generator) -> Block:
    if study.scenario.spec.synthesis.table:
        return _held_out(controller.model, random)
    if study.job is None:
        return Note("Accuracy on fresh states is left out: the teacher that labels them needs the plant.")
    rows = []
    try:
        teacher, count = study.teacher, min(_SAMPLE, study.teacher_decisions() // 10)
        if seen_names(study.job.scenario) != controller.seen_names:
            raise InputError("The teacher decides on other columns than this controller does.")
        if count < _FEWEST_FRESH:
            raise InputError("The teacher would be too slow to label them.")
        for name, states in (
            ("Drawn over the envelope", scattered(teacher.world, count, random)),
            ("Visited in closed loop", visited[:count]),
        ):
            chosen, values = controller.actions_at(states), teacher.action_values(states)
            best = values.argmin(axis=1) == chosen
            near = teacher.near_best(values, tolerance_share(controller.model))[
                np.arange(len(states)), chosen
            ]
            rows.append([name, len(states), Cell(best.mean(), SHARE), Cell(near.mean(), SHARE)])
    except (InputError, PlantError) as error:
        return Note(f"Accuracy on fresh states is left out. {error}")
    columns = ["Fresh states", "Count", "The teacher's best action", "Near-best"]
    caption = "Near-best actions are within the tolerance by which the precedents admit them."
    return Tabular("accuracy", "Accuracy on fresh states", columns, rows, caption)


def _held_out(model: Any, random: np.random.Generator) -> Block:
    """With no teacher, the only fresh states with known actions are rows that a second fit does not see."""
    known = model.precedents
    used, smaller = random.permutation(len(known))[:_MOST_REFITTED], copy.copy(model)
    smaller.precedents = replace(known, states=known.states[used], set_of=known.set_of[used], halvings=None)
    try:
        found = held_out_accuracy(smaller)
    except InputError:
        return Note("Accuracy on fresh states is left out: the log is too short to hold any rows back.")
    count, bound = found.states, rounded_down(found.at_least)
    row = ["Held back from the log", count, Cell(found.accuracy, SHARE), Cell(bound, SHARE)]
    caption = (
        f"No teacher labels fresh states here, so a second recognizer was fitted to {len(used) - count:,} other "
        "states. The bound takes rows as independent, which neighbouring rows of one run are not."
    )
    columns = ["Fresh states", "Count", "The logged action", "At least (95%)"]
    return Tabular("accuracy", "Accuracy on fresh states", columns, [row], caption)


def tolerance_share(model: object) -> float:
    share = getattr(model, "notes", {}).get("tolerance_share")
    return share if isinstance(share, float) else 0.0
