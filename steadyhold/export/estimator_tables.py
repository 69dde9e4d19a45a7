"""An estimator as the tables that exported C runs through: the loop's own sums, term by term."""

from typing import Any, NamedTuple

import numpy as np

from steadyhold.export.number_formats import FORMATS, NumberFormat
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import action_indices, feature_columns
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.loop.estimating import stages_of


class Summand(NamedTuple):
    """Adds `weight` times one value to another. One whose `source` is 0 starts that sum instead."""

    weight: float
    source: int
    destination: int


class EstimatorTables:
    """`names` are the recognizer's labels, and then any other actions of the estimator's. C counts in those."""

    def __init__(self, estimator: Estimator, recognizer: Recognizer, number: NumberFormat) -> None:
        self.estimator, self.number = estimator, FORMATS["double" if number.bits == 64 else "float"]
        self.rows, stages = stages_of(estimator)
        self.shift = self.rows.commands + estimator.depth * len(estimator.inputs)
        self.size = self.shift + len(estimator.features)
        self.summands: list[Summand] = []
        self.firsts = [0]
        for stage in stages:
            columns, weights = stage.columns, stage.weights
            if stage is stages[-1]:
                columns = np.append(self.shift + np.arange(len(estimator.features)), columns)
                weights = np.hstack([estimator.retarget, weights])
            for row, (constant, each) in enumerate(zip(stage.constants, weights, strict=True), stage.first):
                self.summands.append(Summand(constant, 0, row))
                self.summands += [Summand(each[at], int(columns[at]), row) for at in np.flatnonzero(each)]
            self.firsts.append(len(self.summands))
        if max(abs(each.weight) for each in self.summands) > self.number.largest:
            raise InputError(
                "The estimator has a weight that a float cannot hold. Change the units, or use double."
            )
        self.columns = feature_columns(
            recognizer.feature_names, estimator.names, source="its estimator's columns"
        )
        labelled = action_indices(
            recognizer.labels, dict(zip(estimator.actions, estimator.commands, strict=True))
        )
        others = [action for action in range(len(estimator.actions)) if action not in labelled]
        self.names = [*map(str, recognizer.labels), *(estimator.actions[action] for action in others)]
        self.commands = (
            estimator.commands[labelled + others] + 0.0
        )  # C compares bits, and -0 has others than 0.
        self.order = [(labelled + others).index(action) for action in range(len(estimator.actions))]
        """The place in `names` of each of the scenario's actions."""

    def constant(self, value: Any) -> str:
        return f"{{{self.number.bits_of(value)}}}"
