"""The rounding of exported C, in the form that a proof takes."""

import numpy as np

from steadyhold.export.estimator_tables import EstimatorTables
from steadyhold.export.number_formats import NumberFormat
from steadyhold.export.tabulated import Tabulated
from steadyhold_controllers.bound_rules import BoundRules, Rounding
from steadyhold_sim.estimator import Estimator

_RANGES = (16, 8, 4, 2, 1)
"""How many times the range of the precedents the bounds cover: the first in which no expression errs by much."""
_SMALL = 1e-4
SHOWN = 1.05
"""A bound is shown to two digits, and must not be understated."""


class UnboundedRoundingError(ArithmeticError):
    """Its message says why."""


def rounding_of(rules: BoundRules, estimator: Estimator | None, number: NumberFormat) -> tuple[Rounding, str]:
    """The bounds, and the same as one of a proof's assumptions."""
    table, names = Tabulated(rules.recognizer, number), rules.column_names
    formulas, spans = list(table.expressions), np.ptp(rules.recognizer.precedents.extended_range, axis=0)
    tried = [(box, table.rounding(box)) for box in map(table.around_precedents, _RANGES)]
    if not (bounded := [(box, errors) for box, errors in tried if np.isfinite(errors).all()]):
        raise UnboundedRoundingError(
            f"the signal {names[np.isinf(tried[-1][1]).argmax()]} may have no value in floats within the range of "
            "the precedents, so its rounding has no bound"
        )
    enough = np.maximum(_SMALL * spans, 4 * bounded[-1][1])[formulas]
    box, errors = next((box, errors) for box, errors in bounded if (errors[formulas] <= enough).all())
    is_read = np.append(table.is_read, np.ones(len(table.weights), bool))
    covered = np.where(table.is_read, box, [[-np.inf], [np.inf]])
    rounding = Rounding(
        rules.placed(errors * is_read, 0.0),
        np.array([rules.placed(covered[0], -np.inf), rules.placed(covered[1], np.inf)]),
        EstimatorTables(estimator, table).rounding() if estimator else None,
    )
    misread = ", ".join(f"{names[k]} ± {SHOWN * errors[k]:.2g}" for k in np.flatnonzero(is_read)) or "nothing"
    words = f"The rules run as exported in {number.name}, which may misread {misread}."
    if estimator and rounding.estimator:
        pushes = zip(estimator.features, SHOWN * rounding.estimator.each_step, strict=False)
        moved = ", ".join(f"{name} ± {error:.2g}" for name, error in pushes)
        words += f" So does the estimator, whose rounding may add {moved} in each step."
    return rounding, words
