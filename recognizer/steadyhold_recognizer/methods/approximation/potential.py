"""The method of potential functions."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.jit.kernels import kernel
from steadyhold_core.settings import flag, positive, whole
from steadyhold_recognizer.classifier import Chooser, Classifier, one_label_each
from steadyhold_recognizer.methods.approximation.learner import ConstantGain, Learner
from steadyhold_recognizer.methods.approximation.mistakes import correct_mistakes
from steadyhold_recognizer.stored_arrays import whole_numbers

MOST_STATES = 100_000
_NEGLIGIBLE = 40.0  # A potential e^40 times below the nearest one's is lost in rounding.


class _Charges(NamedTuple):
    sharpness: float
    centres: Floats  # (features, centres)
    starts: Integers  # Where each centre's charges start in the next two
    codes: Integers
    charges: Floats
    labels: int


class Potential(Classifier):
    """Each class scores Σ charge × exp(-β ‖x - centre‖²), and the highest wins. The centres are precedents.

    A mistake on a precedent adds 1 to its charge for the true class, and takes 1 from the strongest rival's.
    Features are standardized unless `standardize` is false. By default `beta` makes a potential fall to 1/e
    at the median distance between neighbours. It stops at a pass with no mistake, or after `passes`.
    """

    kind = "potential"
    stored: ClassVar = {
        "sharpness": (),
        "centres": ("centres", "features"),
        "places": ("charges", "pair"),
        "charges": ("charges",),
    }
    sharpness: Floats
    """The β in use."""
    centres: Floats
    places: Integers
    """The centre and the label of each charge."""
    charges: Floats

    def __init__(self, beta: float | None = None, passes: int = 200, standardize: bool = True) -> None:
        self.beta = None if beta is None else positive("beta", beta)
        self.passes, self.standardize = whole("passes", passes, 1), flag("standardize", standardize)

    def scores(self, states: Any) -> Floats:
        """Each label's sum of potentials, for each row of `states`."""
        from scipy.spatial.distance import cdist

        charges = np.zeros((len(self.centres), len(self.labels)))
        charges[*self.places.T] = self.charges
        squares = cdist(self._scaled(self._checked(states)), self._scaled(self.centres), "sqeuclidean")
        return np.asarray(np.exp(-self.sharpness * squares) @ charges)

    @property
    def size(self) -> str:
        return f"{len(self.charges):,} charges at {len(self.centres):,} centres, β = {self.sharpness:.3g}"

    def compiled(self) -> tuple[Chooser, Any]:
        return choose, self._tables

    def _scaling(self, states: Floats) -> tuple[Floats, Floats]:
        centre, spread = super()._scaling(states)
        return centre, spread if self.standardize else np.ones_like(spread)

    def _learn(self, states: Floats, codes: Integers) -> None:
        states, codes = one_label_each(states, codes)
        if len(states) > MOST_STATES:
            raise InputError(
                f"There are {len(states):,} states, and potentials take {MOST_STATES:,} at most. "
                "Take fewer, or use partitions or the rule list."
            )
        points = self._scaled(states)
        self.sharpness = np.array(self.beta or _usual_beta(points))
        learner = Learner(np.zeros((len(points), len(self.labels))), ConstantGain())
        columns, scores = np.ascontiguousarray(points.T), np.zeros((len(self.labels), len(points)))

        def correct(row: int, rival: int) -> None:
            learner.step_at((row, [codes[row], rival]), np.array([-1.0, 1.0]))
            exponent = self.sharpness * ((columns - columns[:, row, None]) ** 2).sum(axis=0)
            near = np.flatnonzero(exponent < _NEGLIGIBLE)
            potential = np.exp(-exponent[near])
            scores[codes[row], near] += potential
            scores[rival, near] -= potential

        charges = correct_mistakes(
            learner, lambda rows: scores[:, rows].T.copy(), correct, codes, self.passes
        )
        charged = charges.any(axis=1)
        self.centres, kept = states[charged], charges[charged]
        self.places, self.charges = np.argwhere(kept), kept[kept != 0]
        self._restore()

    def _restore(self) -> None:
        centres, codes = self.places.reshape(len(self.charges), 2).T
        centres = whole_numbers("places", centres, 0, len(self.centres) - 1)
        codes = whole_numbers("places", codes, 0, len(self.labels) - 1)
        self.places, order = np.column_stack([centres, codes]), np.argsort(centres, kind="stable")
        self._tables = _Charges(
            positive("sharpness", float(self.sharpness)),
            np.ascontiguousarray(self._scaled(self.centres).T),
            np.searchsorted(centres[order], np.arange(len(self.centres) + 1)),
            codes[order],
            self.charges[order],
            len(self.labels),
        )


def _usual_beta(points: Floats) -> float:
    from scipy.spatial import KDTree

    distances = KDTree(points).query(points[:: len(points) // 1000 + 1], k=2)[0][:, 1]
    return float(np.clip(np.median(distances), 1e-9, 1e9) ** -2)


@kernel
def choose(tables: _Charges, points: Floats, out: Integers) -> None:
    features, centres = tables.centres.shape
    squares, scores = np.empty(centres), np.empty(tables.labels)
    for lane in range(len(out)):
        for centre in range(centres):
            squares[centre] = 0.0
        for feature in range(features):
            value, column = points[feature, lane], tables.centres[feature]
            for centre in range(centres):
                squares[centre] += (column[centre] - value) ** 2
        nearest = np.inf
        for centre in range(centres):
            nearest = min(nearest, squares[centre])
        for label in range(tables.labels):
            scores[label] = 0.0
        # Potentials are taken relative to the nearest one: far from all centres they would underflow to a tie.
        within = nearest + _NEGLIGIBLE / tables.sharpness
        for centre in range(centres):
            if squares[centre] <= within:
                potential = np.exp(tables.sharpness * (nearest - squares[centre]))
                for charge in range(tables.starts[centre], tables.starts[centre + 1]):
                    scores[tables.codes[charge]] += tables.charges[charge] * potential
        best = 0
        for label in range(tables.labels):
            best = label if scores[label] > scores[best] else best
        out[lane] = best
