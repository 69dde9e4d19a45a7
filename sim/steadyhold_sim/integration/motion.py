"""What the integrators work on: the plant's side of a batch."""

from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Indices, LaneFloats, LaneIndices, aligned
from steadyhold_core.jit.arithmetic import greater, lesser, multiply_add
from steadyhold_core.jit.kernels import inline

UNDEFINED, TOO_FAST, CHATTERS = 1, 2, 3
"""Why a lane could not be moved: its rates are no numbers, or the period takes too many steps or switchings."""

_MOST_SURFACES = 8


class Motion(NamedTuple):
    dt: float
    tolerance: float
    """The error allowed over a period, as a share of the motion's size."""
    substeps: int
    weight: Floats
    """For each state, a power of two that puts it in about half-widths."""
    origin: Floats
    """The state at the target."""
    target: Floats
    abort: Floats
    alive: Flags
    forcing: Floats
    """[slice, input, lane]: the plant's input over each equal slice of the period."""
    parameters: LaneFloats
    state: LaneFloats
    features: LaneFloats
    """The same array as `state`, unless the plant has features of its own."""
    swing: LaneFloats
    """How far each feature was from its target where it turned during the period, or else at some point of it."""
    waypoints: Floats
    """[point, feature, lane], as `waypoints` has it. There are none unless there are constraints."""
    before: Floats
    """For a rejected lane, the state at the start of the period."""
    ended: Floats
    """Where the state and features of an ended run are kept meanwhile."""
    rejected: Flags
    """Where the steps taken were too long."""
    failure: Indices
    surfaces: LaneFloats
    """The planes on which the plant's function jumps and the state sticks, as in `sliding.VectorField`."""
    surface_count: LaneIndices

    @classmethod
    def blank(
        cls,
        states: int = 1,
        features: int = 1,
        inputs: tuple[int, ...] = (1, 1),
        lanes: int = 1,
        waypoints: int = 0,
    ) -> "Motion":
        """`inputs` is the count of slices, and of inputs."""
        return cls(
            dt=0.0,
            tolerance=0.0,
            substeps=1,
            weight=np.zeros(states),
            origin=np.zeros(states),
            target=np.zeros(features),
            abort=np.zeros(features),
            alive=np.ones(lanes, bool),
            forcing=np.zeros((*inputs, lanes)),
            parameters=np.zeros((0, lanes)),
            state=np.empty((states, lanes)),
            features=aligned(np.broadcast_to(0.0, (features, lanes))),
            swing=aligned(np.broadcast_to(0.0, (features, lanes))),
            waypoints=np.empty((waypoints, features, lanes)),
            before=np.empty((states, lanes)),
            ended=np.empty((states + features, lanes)),
            rejected=np.zeros(lanes, bool),
            failure=np.zeros(lanes, np.int32),
            surfaces=np.empty((min(states, _MOST_SURFACES), states + 1, lanes)),
            surface_count=np.zeros(lanes, np.int32),
        )

    def narrowed(self, lanes: int) -> "Motion":
        """A copy with only the first lanes."""
        names = self._fields[self._fields.index("alive") :]
        copy = self._replace(**{name: getattr(self, name)[..., :lanes].copy() for name in names})
        return copy._replace(features=copy.state) if self.features is self.state else copy


class PlantCall(NamedTuple):
    """One call of the plant. Each field is a column."""

    state: Floats
    command: Floats
    parameters: Floats
    rates: Floats
    features: Floats

    @classmethod
    def blank(cls, states: int = 1, inputs: int = 1, parameters: Any = (), features: int = 1) -> "PlantCall":
        state, command, rates, seen = (np.zeros((rows, 1)) for rows in (states, inputs, states, features))
        return cls(state, command, np.array(parameters, float).reshape(-1, 1), rates, seen)


@inline
def turning(offset: Any, lead: Any, bend: Any) -> Any:
    """The size of `offset + 2 lead s - bend s²` where it turns, for s from 0 to 1; or else of a point on its way."""
    return abs(multiply_add(greater(lesser(np.divide(lead, bend), 1.0), 0.0), lead, offset))
