"""A companion classifier as a controller."""

import copy

import numpy as np

from steadyhold_controllers.classifier_policies import chooser
from steadyhold_controllers.companion_policies import companion_policy, teach
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.tuning.knobs import Knobs, shortened
from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.classifier import Classifier
from steadyhold_recognizer.methods.approximation.potential import Potential
from steadyhold_recognizer.methods.partitions.random_partitions import Partitions
from steadyhold_recognizer.methods.templates.polynomials import PolynomialClassifier
from steadyhold_sim.loop.policy import Policy


class CompanionController(Controller):
    model: Classifier
    is_stored, is_quick = True, False
    model_type = Classifier

    def new_policy(self) -> Policy:
        return companion_policy(self.model, self.seen_names, self.scenario.actions)

    def actions_at(self, states: Floats) -> Integers:
        return np.asarray(chooser(self.model, self.seen_names, self.scenario.actions)(states), np.int64)


class PolynomialController(CompanionController):
    model: PolynomialClassifier
    is_quick = True
    model_type = PolynomialClassifier

    def knobs(self) -> Knobs:
        used = self.model.coefficients != 0

        def trial(at: Floats) -> Classifier:
            coefficients = self.model.coefficients.copy()
            coefficients[used] = shortened(coefficients[used] * (1 + at))
            return self.model.with_arrays(coefficients=coefficients)

        return Knobs(int(used.sum()), trial)


class PotentialController(CompanionController):
    model: Potential
    model_type = Potential

    def knobs(self) -> Knobs:
        sharpness, charges = self.model.sharpness, self.model.charges
        return Knobs(
            1 + len(charges),
            lambda at: self.model.with_arrays(sharpness=sharpness * np.exp(at[0]), charges=charges + at[1:]),
        )


class PartitionsController(CompanionController):
    model: Partitions
    model_type = Partitions

    def knobs(self) -> Knobs:
        weights = self.model.weights
        return Knobs(len(weights), lambda at: self.model.with_arrays(weights=weights * np.exp(at)))

    def corrected(self, states: Floats, actions: Integers) -> Partitions:
        model = copy.copy(self.model)
        for state, action in zip(states, actions.tolist(), strict=True):
            teach(model, state, action, self.seen_names, self.scenario.actions)
        return model
