"""The random-partition classifier."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.progress import task
from steadyhold_core.settings import flag, one_of, whole
from steadyhold_recognizer.classifier import Chooser, Classifier
from steadyhold_recognizer.methods.partitions import forest
from steadyhold_recognizer.methods.partitions.streaming import StreamedCell
from steadyhold_recognizer.states import Label, as_numbers, check_labels, encode_labels
from steadyhold_recognizer.stored_arrays import whole_numbers

MOST_BYTES = 8 * 2**30
_CUTS_AT_ONCE = 2**18
_SPARE_ROOM = 1.25


class Partitions(Classifier):
    """Each precedent cuts the cell that it falls in, in each of `trees` orderings.

    Under `algorithm` "A" a cell has the label of its last precedent; under "B" it sums weights on disagreement.
    `balanced` weighs each class inversely to its share. Cuts have random directions, or those in the rows of
    `schedule` in turn. Without `shuffle`, every tree takes the precedents in the order given.
    """

    kind = "partitions"
    # The trees follow from these and the seed, so a file holds no trees.
    stored: ClassVar = {
        "weights": ("labels",),
        "batches": ("batches",),
        "codes": ("rows",),
        "states": ("rows", "features"),
    }
    weights: Floats
    _forest: forest.Forest

    def __init__(
        self,
        trees: int = 50,
        algorithm: str = "A",
        balanced: bool = False,
        schedule: ArrayLike | None = None,
        shuffle: bool = True,
        seed: int = 0,
    ) -> None:
        self.trees, self.seed = whole("trees", trees, 1, 10_000), whole("seed", seed, 0)
        self.algorithm = one_of("algorithm", algorithm, ("A", "B"))
        self.balanced, self.shuffle = flag("balanced", balanced), flag("shuffle", shuffle)
        self.schedule = None if schedule is None else as_numbers(schedule, "The schedule").tolist()

    def add(self, states: ArrayLike, actions: ArrayLike) -> Self:
        """Take in more precedents. The scaling and the weights stay as fitted; a new label weighs 1."""
        table = self._checked(states)
        if len(table):
            self._plant(table, self._admit(actions, len(table)))
        return self

    def correct(self, state: ArrayLike, action: Label) -> Self:
        """Take in one precedent. Under algorithm A this state now gets this action."""
        return self.add(self._one_state(state), [action])

    def votes(self, states: ArrayLike) -> Floats:
        """Each label's total over the trees, for each row of `states`."""
        return self._tally(states)[0]

    def depth(self, states: ArrayLike) -> Floats:
        """How many cuts each row of `states` is tested against, as a mean over the trees."""
        return self._tally(states)[1] / self.trees

    def recognize(self, state: ArrayLike, batches: Iterable[tuple[ArrayLike, ArrayLike]]) -> Label:
        """Decide one state while batches of (states, actions) stream past, keeping only the cuts round it.

        The answer is that of `fit` on the first batch and `add` on the others. This classifier is not changed.
        """
        cells: list[StreamedCell] = []
        for states, actions in batches:
            if not cells:
                twin, table, codes = self._begun(states, actions, None)
                twin._weigh(codes)
                twin._start_draws()
                query = twin._scaled(twin._one_state(state))[0]
                cells = [StreamedCell(query, self.algorithm == "B") for _ in range(self.trees)]
            else:
                table = twin._checked(states)
                codes = twin._admit(actions, len(table))
            points = twin._scaled(table)
            for first, orders, directions in twin._draws(len(table)):
                for cell, order, along in zip(cells[first:], orders, directions, strict=False):
                    cell.watch(points[order], codes[order], along, twin.weights)
        if not cells:
            raise InputError("There are no batches. Give at least one pair of states and actions.")
        return twin.labels[int(np.argmax(sum(cell.votes(twin.weights) for cell in cells)))]

    @property
    def states(self) -> Floats:
        """The precedents, in the order in which they were given."""
        return np.vstack([states for states, _ in self._batches])

    @property
    def codes(self) -> Integers:
        """The position of each one's action in `labels`."""
        return np.concatenate([codes for _, codes in self._batches])

    @property
    def batches(self) -> Integers:
        """How many came with `fit`, and with each `add` or `correct`."""
        return np.array([len(codes) for _, codes in self._batches])

    @property
    def size(self) -> str:
        return f"{self.trees:,} trees of {self._seen:,} precedents, algorithm {self.algorithm}"

    def compiled(self) -> tuple[Chooser, Any]:
        return forest.choose, self._forest

    def __copy__(self) -> Self:
        """A copy that learns on its own."""
        other = type(self)(**self.settings)
        if "labels" in vars(self):
            vars(other).update(vars(self), _batches=list(self._batches), _random=np.random.RandomState(0))
            other._random.set_state(self._random.get_state())
            other._forest = forest.with_room(self._forest, *self._forest.scores.shape[1:])
        return other

    def _learn(self, states: Floats, codes: Integers) -> None:
        self._weigh(codes)
        self._regrow([(states, codes)])

    def _restore(self) -> None:
        if not (self.weights > 0).all():
            raise ValueError("weights should be positive")
        if "states" in vars(self):
            states, codes, sizes = (vars(self).pop(name) for name in ("states", "codes", "batches"))
            ends = np.cumsum(whole_numbers("batches", sizes, 1, len(states)))
            if not len(ends) or ends[-1] != len(states):
                raise ValueError("batches should add up to the number of states")
            codes = whole_numbers("codes", codes, 0, len(self.labels) - 1)
            self._regrow(list(zip(np.split(states, ends[:-1]), np.split(codes, ends[:-1]), strict=True)))
        elif self.algorithm == "B":  # Its scores are sums of the weights.
            self._regrow(self._batches)
        self._forest = self._forest._replace(weights=self.weights)

    def _weigh(self, codes: Integers) -> None:
        counts = np.bincount(codes)
        self.weights = len(codes) / (len(counts) * counts) if self.balanced else np.ones(len(counts))

    def _regrow(self, batches: list[tuple[Floats, Integers]]) -> None:
        self._forest = forest.bare(self.trees, len(self.feature_names), self.weights)
        self._batches: list[tuple[Floats, Integers]] = []
        self._start_draws()
        for states, codes in batches:
            self._plant(states, codes)

    def _admit(self, actions: ArrayLike, rows: int) -> Integers:
        """Give the actions' positions in `labels`, at whose end new ones are put."""
        given, codes = encode_labels(actions, rows)
        self.labels = check_labels([*self.labels, *(label for label in given if label not in self.labels)])
        self.weights = np.concatenate([self.weights, np.ones(len(self.labels) - len(self.weights))])
        return np.array([self.labels.index(label) for label in given], int)[codes]

    def _plant(self, states: Floats, codes: Integers) -> None:
        first, end = self._seen + 1, self._seen + 1 + len(states)
        self._make_room(end)
        trees = self._forest = self._forest._replace(weights=self.weights)
        trees.points[first:end], trees.codes[first:end] = self._scaled(states), codes
        self._batches.append((states.copy(), codes))
        self.least = np.minimum(self.least, states.min(axis=0))
        self.most = np.maximum(self.most, states.max(axis=0))
        if len(states) * self.trees <= _CUTS_AT_ONCE:  # Too brief to announce
            for tree, orders, directions in self._draws(len(states)):
                forest.plant(trees, tree, orders + first, directions)
            return
        with task("Growing partitions") as report:
            for tree, orders, directions in self._draws(len(states)):
                forest.plant(trees, tree, orders + first, directions)
                report(tree / self.trees)

    def _make_room(self, nodes: int) -> None:
        scored = len(self.labels) * (self.algorithm == "B")
        _, room, had_scored = self._forest.scores.shape
        if nodes <= room and scored == had_scored:
            return
        node_bytes = 8 * self.trees * (len(self.feature_names) + 2 + scored)
        if nodes * node_bytes > MOST_BYTES:
            raise InputError(
                f"{self.trees:,} trees of {nodes - 1:,} precedents would take {nodes * node_bytes / 2**30:.1f} GB, "
                f"and the limit is {MOST_BYTES >> 30} GB. Take fewer trees."
            )
        self._forest = forest.with_room(self._forest, max(room, int(nodes * _SPARE_ROOM)), scored)

    def _start_draws(self) -> None:
        features, schedule = len(self.feature_names), self.schedule
        if schedule is not None and not (
            np.shape(schedule)[1:] == (features,) and np.isfinite(schedule).all()
        ):
            raise InputError(f"The schedule has shape {np.shape(schedule)}. Give finite rows of {features}.")
        # NumPy keeps this generator's stream the same in every release, which saved files rely on.
        self._random, self._seen = np.random.RandomState(divmod(self.seed, 2**32)), 0

    def _draws(self, rows: int) -> Iterator[tuple[int, Integers, Floats]]:
        """For the next batch, a few trees at a time: the first of them, their orders and their directions."""
        at_once, turns = max(_CUTS_AT_ONCE // max(rows, 1), 1), np.arange(rows)
        for first in range(0, self.trees, at_once):
            shape = min(at_once, self.trees - first), rows
            keys = self._random.random_sample(shape) if self.shuffle else np.broadcast_to(turns, shape)
            if self.schedule is None:
                directions = self._random.standard_normal((*shape, len(self.feature_names)))
            else:
                directions = np.tile(
                    np.take(self.schedule, self._seen + turns, 0, mode="wrap"), (shape[0], 1, 1)
                )
            yield first, np.ascontiguousarray(keys.argsort(axis=1)), directions
        self._seen += rows

    def _tally(self, states: ArrayLike) -> tuple[Floats, Floats]:
        points = np.ascontiguousarray(self._scaled(self._checked(states)).T)
        totals, depths = np.zeros((points.shape[1], len(self.labels))), np.zeros(points.shape[1])
        forest.tally(self._forest, points, totals, depths, np.empty((2, len(depths)), np.int64))
        return totals, depths
