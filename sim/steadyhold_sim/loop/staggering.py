"""A batch whose lanes take up new runs at different steps, as the copies of a vector environment do."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from inspect import get_annotations
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.jit.kernels import kernel
from steadyhold_sim.effects import SetParameters
from steadyhold_sim.loop.batch import Batch
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_Bytes = tuple[NDArray[np.uint8], ...]


class StaggeredBatch(Batch):
    """Each lane meets the world's events by its own clock."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        seed: int | Integers,
        runs: ArrayLike,
        starts: Floats | None = None,
    ):
        if np.size(runs) > 1 and world.targets:
            raise InputError(
                "The copies of a vector environment share one target, so they cannot meet target events at "
                "different times. Remove those events, or use gymnasium.vector.SyncVectorEnv of single environments."
            )
        if np.size(runs) > 1 and any(isinstance(effect, SetParameters) for _, effect in world.events):
            world = replace(world, lanes_differ=True)
        super().__init__(world, policy, seed, runs, starts)

    def __getstate__(self) -> dict[str, Any]:
        """Copies of views would no longer be views."""
        return {name: value for name, value in vars(self).items() if name != "_lane_bytes"}

    def take_over(self, lanes: Integers, fresh: "StaggeredBatch") -> None:
        """Have `lanes` simulate the runs that they have in `fresh`, which is a batch like this that has not started."""
        self.runs[lanes], self.nominal[lanes] = fresh.runs[lanes], fresh.nominal[lanes]
        self.faults = {lane: fault for lane, fault in self.faults.items() if lane not in lanes}
        _copy_lanes(lanes, fresh._lane_bytes, self._lane_bytes)

    @cached_property
    def _lane_bytes(self) -> _Bytes:
        """Views of shape (rows, lanes, bytes), so that one kernel copies arrays of all types."""
        arrays = self.memory, *_lane_arrays(self.lanes)
        return tuple(array.reshape(-1, len(self.runs), 1).view(np.uint8) for array in arrays)

    def _apply_events(self) -> int:
        tally = self.lanes.tally
        for step, effect in self.world.events:
            if len(due := np.flatnonzero((tally.clock == step) & tally.alive)):
                self.apply(effect, due)
        return self.step + 1


def _lane_arrays(record: Any) -> Iterator[NDArray[Any]]:
    for value, annotation in zip(record, get_annotations(type(record)).values(), strict=True):
        if isinstance(value, tuple):
            yield from _lane_arrays(value)
        elif "lanes" in get_args(annotation):
            yield value


@partial(kernel, allocates=False)
def _copy_lanes(lanes: Integers, sources: _Bytes, targets: _Bytes) -> None:
    for place in range(len(sources)):
        source, target = sources[place], targets[place]
        for row in range(len(source)):
            for lane in lanes:
                for byte in range(source.shape[2]):
                    target[row, lane, byte] = source[row, lane, byte]
