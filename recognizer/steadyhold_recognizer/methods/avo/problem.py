"""A recognition problem, and the check that it is regular."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.avo.model import Sample
from steadyhold_recognizer.states import Label, as_states, check_labels, name_features, names_of

MAX_DISTANCES = 50_000_000
_MAX_VALUE = 1e300
_FAULTS_SHOWN = 5


class DistanceGroups(NamedTuple):
    """The control objects by distance: a row for each feature k and distinct training value of it."""

    anchors: list[tuple[int, int]]
    """Each row's training object i and feature k."""
    order: Integers
    """The control objects, nearest first."""
    rank: Integers
    """Each control object's group: equal distances share one, and the nearest is 0."""


class Problem:
    """Training objects to measure from, and a labelled control sample to be correct on.

    A state listed with several actions is one object, in each class that it is listed with most often.
    """

    def __init__(
        self,
        training_states: ArrayLike,
        training_actions: ArrayLike,
        control_states: ArrayLike,
        control_actions: ArrayLike,
    ) -> None:
        training = Sample.of(training_states, training_actions)
        names = names_of(training_states)
        control = Sample.of(as_states(control_states, names), control_actions)
        (m, n), (q, control_n) = training.objects.shape, control.objects.shape
        if n != control_n:
            raise InputError(
                f"Training states have {n} features and control states {control_n}. Use the same."
            )
        if m * n * q > MAX_DISTANCES:
            raise InputError(
                f"{m:,} training objects × {n} features × {q:,} control objects is past the limit of "
                f"{MAX_DISTANCES:,} distances. Take smaller samples, or use `Recognizer`."
            )
        if max(np.abs(training.objects).max(), np.abs(control.objects).max()) > _MAX_VALUE:
            raise InputError(f"A value is beyond ±{_MAX_VALUE}, so distances may overflow. Scale it down.")
        self.feature_names = name_features(names, n)
        self.labels = tuple(sorted(set(check_labels(training.labels + control.labels))))
        self.training, self.control = _over(training, self.labels), _over(control, self.labels)

    @cached_property
    def groups(self) -> DistanceGroups:
        training, control = self.training.objects, self.control.objects
        anchors = [
            (i, k)
            for k, values in enumerate(training.T)
            for i in np.sort(np.unique(values, return_index=True)[1]).tolist()
        ]
        order, rank = np.zeros((2, len(anchors), len(control)), np.int32)
        for row, (i, k) in enumerate(anchors):
            distances = np.abs(control[:, k] - training[i, k])
            order[row] = nearest = np.argsort(distances)
            rank[row, nearest[1:]] = np.cumsum(np.diff(distances[nearest]) > 0)
        return DistanceGroups(anchors, order, rank)

    def irregularities(self) -> Iterator[str]:
        """Name each thing that keeps the problem from being regular. Objects count from 0."""
        training, control = self.training.objects, self.control.objects
        for first, second in _repeats(self.training.member.T):
            yield f"classes {self.labels[first]!r} and {self.labels[second]!r} have the same training objects"
        for first, second in _repeats(self.groups.rank.T):
            yield (
                f"control objects {_named(control, first)} and {_named(control, second)} are equally far "
                "from every training object in every feature"
            )
        for first, second in _repeats(np.concatenate([training, control])):
            yield f"control object {_named(control, second - len(training))} is training object {first}"

    def require_regular(self) -> None:
        if faults := list(islice(self.irregularities(), _FAULTS_SHOWN)):
            raise InputError(
                f"The problem is not regular: {'; '.join(faults)}. "
                "Remove one of each pair, or add training objects that tell them apart."
            )


def _over(sample: Sample, labels: tuple[Label, ...]) -> Sample:
    member = np.zeros((len(sample.objects), len(labels)), bool)
    member[:, [labels.index(label) for label in sample.labels]] = sample.member
    return Sample(sample.objects, member, labels)


def _repeats(rows: NDArray[Any]) -> Iterator[tuple[int, int]]:
    seen: dict[bytes, int] = {}
    for index, row in enumerate(rows):
        if (first := seen.setdefault(row.tobytes(), index)) != index:
            yield first, index


def _named(objects: Floats, index: int) -> str:
    return f"{index} {objects[index].tolist()}"
