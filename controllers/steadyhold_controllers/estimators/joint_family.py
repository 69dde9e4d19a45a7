"""The look-ahead law together with its estimator, so that one search in closed loop tunes both."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from steadyhold_controllers.classical.family import Values
from steadyhold_controllers.classical.lqr_look_ahead import LookAheadFamily
from steadyhold_controllers.estimators.kalman import EstimatorDesign
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.loop.policy import Policy

_MODEL_ERRORS = (0.3, 0.01, 10.0)
_LOAD_DRIFT = 0.3
_MOST_LOAD_DRIFT = 10.0  # A search might take more for the dither that a noisy estimate gives.

_filtering = lru_cache(8)(EstimatorDesign.filtering)


@dataclass(frozen=True, eq=False)
class JointFamily(LookAheadFamily):
    """`world` has an estimator of the `design`. The user may have fixed `model_error`."""

    design: EstimatorDesign
    model_error: float | None

    def guesses(self) -> Iterator[Values]:
        drift = {"load_drift": _LOAD_DRIFT} if self.design.model.loaded else {}
        errors = [{"model_error": error} for error in _MODEL_ERRORS] if self.model_error is None else [{}]
        return (law | drift | error for law in super().guesses() for error in errors)

    def policy(self, values: Values) -> Policy:
        return replace(super().policy(values), estimator=estimator_at(self.design, self.model_error, values))


def estimator_at(design: EstimatorDesign, stated_error: float | None, values: Values) -> Estimator:
    error = values.get("model_error", _MODEL_ERRORS[0]) if stated_error is None else stated_error
    return _filtering(design, error, min(values.get("load_drift", _LOAD_DRIFT), _MOST_LOAD_DRIFT))


def law_part(values: Values) -> Values:
    return {name: value for name, value in values.items() if name not in ("model_error", "load_drift")}
