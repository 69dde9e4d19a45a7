"""A period for every lane: by RK4 where its error allows, and else by the Rosenbrock method."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, aligned
from steadyhold_core.jit.packing import Packed
from steadyhold_sim.goal import Region
from steadyhold_sim.integration import maps, rk4, rosenbrock
from steadyhold_sim.integration.dynamics import (
    BatchedDynamics,
    CompiledDynamics,
    Dynamics,
    dynamics_of,
    in_python,
)
from steadyhold_sim.integration.motion import TOO_FAST, UNDEFINED, Motion, PlantCall
from steadyhold_sim.integration.waypoints import waypoint_count
from steadyhold_sim.plants.plant import Parameters, Plant, flattened, is_undefined, same, unflattened

METHOD = 2
"""Stored with each record. The first was RK4 in fixed steps, and saw nothing between decisions."""

_RUN_TOLERANCE = 0.008
_FEWEST_STEPS_PLANNED = 1024
_RARE = 0.02
_SUBSTEP_COUNTS = sorted(factor * 2**power for power in range(9) for factor in (2, 3))
# For a compiled plant, and then for one in Python: the states on which the count of substeps is chosen, and what
# the Rosenbrock method takes for a period, in RK4 steps.
_PILOT = {True: (256, 2000), False: (16, 150)}


def default_tolerance(steps: int) -> float:
    """For each period, so that those of a whole run add up to 0.8% of the motion at most."""
    return _RUN_TOLERANCE / max(steps, _FEWEST_STEPS_PLANNED)


class Fault(NamedTuple):
    """Why a lane could not be moved."""

    lane: int
    cause: str
    is_physical: bool
    """The state went where the equations do not hold. Any other fault is the function's, or the integrator's."""

    def at(self, step: int, dt: float) -> str:
        return f"At step {step} (t = {step * dt:g} s), {self.cause}"


@dataclass(frozen=True, eq=False)
class Integrator:
    plant: Plant
    parameters: Parameters
    variant: rk4.Variant
    region: Region
    commands: Floats
    dt: float
    tolerance: float
    least_substeps: int

    @property
    def dynamics(self) -> Dynamics:
        return dynamics_of(self.plant, self.parameters, self.commands.shape[1], self.variant)

    @property
    def is_compiled(self) -> bool:
        return isinstance(self.dynamics, CompiledDynamics)

    @property
    def is_batched(self) -> bool:
        return isinstance(self.dynamics, CompiledDynamics | BatchedDynamics)

    @cached_property
    def substeps(self) -> int:
        """The RK4 steps a period that take least time on typical states. Accuracy does not depend on them."""
        if self.plant.is_map:
            return 1
        count, slow_period = _PILOT[self.is_compiled]
        features = self.region.typical(count)
        commands = np.resize(self.commands, (count, len(self.commands.T)))
        state, found = self.plant.state_of(features.T), {0: np.arange(count)}

        def rejected(substeps: int) -> float:
            """The share of the states for which so many are too few, but for the odd one at a kink."""
            if substeps not in found:
                lanes = found[max(fewer for fewer in found if fewer < substeps)]
                if len(lanes):
                    integration = self.start(state[:, lanes], commands[lanes].T[None], substeps=substeps)
                    lanes = lanes[integration.try_rk4()]
                found[substeps] = lanes
            return max(len(found[substeps]) / count - _RARE, 0.0)

        def cost(substeps: int) -> float:
            tiers = [substeps * factor for factor in (1, *rk4.RETRIES)]
            # A lane that is taken again is copied, and seldom fills a vector.
            prices = [2 * tier for tier in tiers[1:]] + [slow_period]
            return substeps + sum(price * rejected(tier) for tier, price in zip(tiers, prices, strict=True))

        best = self.least_substeps
        for substeps in _SUBSTEP_COUNTS:
            if best < substeps < cost(best) and cost(substeps) < cost(best):
                best = substeps
        return best

    @cached_property
    def weight(self) -> Floats:
        """What each state is multiplied by to be in about half-widths. A power of two changes no digits."""
        region, state_of = self.region, self.plant.state_of
        corner = state_of((region.target + region.half_width)[:, None])[:, 0]
        sizes = np.abs(corner - self.origin)
        if len(sizes) > len(region.target):  # A state that the others fix, as a quaternion's scalar part is.
            sizes[sizes.argmin()] = sizes.max()
        return np.asarray(2.0 ** -np.round(np.log2(np.where(sizes > 0, sizes, region.half_width.min()))))

    @cached_property
    def origin(self) -> Floats:
        return np.array(self.plant.state_of(self.region.target[:, None])[:, 0])

    def start(
        self,
        state: Floats,
        forcing: Floats,
        alive: Flags | None = None,
        substeps: int | None = None,
        traced: bool = False,
    ) -> "Integration":
        """For the lanes in the columns of `state`, with the nominal parameters. It moves a copy of `state`."""
        slices, lanes, nominal = len(forcing), state.shape[1], flattened(self.parameters)
        substeps = -(-(substeps or self.substeps) // slices)
        waypoints = waypoint_count(substeps * slices) if traced else 0
        motion = Motion.blank(
            len(state), len(self.region.target), forcing.shape[:2], lanes, waypoints
        )._replace(
            dt=float(self.dt),
            tolerance=float(self.tolerance),
            substeps=substeps,
            weight=self.weight,
            origin=self.origin.copy(),
            target=self.region.target.copy(),
            abort=self.region.abort.copy(),
            alive=np.ones(lanes, bool) if alive is None else alive,
            forcing=np.ascontiguousarray(forcing),
            parameters=aligned(np.broadcast_to(nominal[:, None], (len(nominal), lanes))),
            state=aligned(state),
        )
        return Integration(
            self, motion._replace(features=motion.state) if self.plant.features is same else motion
        )


class Integration:
    """Some lanes in motion, with the room that moving them takes."""

    def __init__(self, integrator: Integrator, motion: Motion) -> None:
        self.integrator, self.motion = integrator, motion
        self.packed: Any = Packed(motion)
        self.spare: Any = Packed(motion.narrowed(min(len(motion.alive), rk4.TILE)))
        self.places = np.zeros(len(self.spare.alive), np.int32)

    def advance(self) -> list[Fault]:
        """Move every lane over a period. The loop does the same in two parts."""
        dynamics = self.integrator.dynamics
        advance = dynamics.advance_for(len(self.motion.alive))
        return self.finish() if advance(dynamics.steps, self.packed, self.spare, self.places) else []

    def try_rk4(self) -> Flags:
        """Which lanes one attempt rejects."""
        dynamics = self.integrator.dynamics
        steps = dynamics.steps_kernel if isinstance(dynamics, CompiledDynamics) else dynamics.steps
        with np.errstate(all="ignore"):
            steps(self.packed, len(self.motion.alive), self.motion.substeps)
        return self.motion.rejected

    def finish(self) -> list[Fault]:
        """Move the lanes that RK4 rejected. Few plants need this, so it is compiled only when one does."""
        motion, evaluate, lane = self.motion, self.integrator.dynamics.evaluate, 0
        if self.integrator.plant.is_map:
            maps.fail_rejected(motion)
            lane = len(motion.alive)
        while lane < len(motion.alive):
            if self.integrator.is_compiled:
                lane = rosenbrock.advance_rejected(evaluate, self.packed, self._room, lane)
            else:
                lane = in_python(rosenbrock.advance_rejected)(evaluate, motion, self._room.record, lane)
        if not motion.failure.any():
            return []
        failed = np.flatnonzero(motion.failure)
        errors = np.array(self.integrator.plant.features(motion.before[:, failed])).T - motion.target
        # Past the abort limits a run has simply diverged.
        faults = [self._fault(lane) for lane in failed[(np.abs(errors) <= motion.abort).all(axis=1)].tolist()]
        motion.failure[:] = 0
        return faults

    @cached_property
    def _room(self) -> Any:
        motion = self.motion
        point = PlantCall.blank(
            len(motion.state), motion.forcing.shape[1], motion.parameters[:, 0], len(motion.target)
        )
        return Packed(rosenbrock.new_room(point, motion))

    def _fault(self, lane: int) -> Fault:
        """Compiled code cannot say what went wrong, so the function is called again in Python."""
        motion, plant, region = self.motion, self.integrator.plant, self.integrator.region
        state, command = motion.before[:, lane].copy(), motion.forcing[0, :, lane].copy()
        place = plant.describe(state, command)
        if motion.failure[lane] != UNDEFINED:
            cause = (
                f"it moves so fast that a period of {motion.dt:g} s takes over {rosenbrock.MOST_STEPS:,} steps. "
                "Shorten dt, check the parameters' units, leave the fastest mode out, or round off a sharp corner"
                if motion.failure[lane] == TOO_FAST
                else "its function jumps back and forth without end, and not on a plane that the state could "
                "slide along. Round the jump off, as tanh(x / small) does for sign(x)"
            )
            is_lost = (np.abs(np.array(plant.features(state)) - region.target) > 10 * region.envelope).any()
            return Fault(
                lane, f"{plant.name} cannot be integrated accurately at {place}: {cause}", bool(is_lost)
            )
        try:
            rates = plant.slope(
                state, command, unflattened(motion.parameters[:, lane], self.integrator.parameters)
            )
        except Exception as error:
            return Fault(lane, f"{plant.name} raised {error!r} at {place}", is_undefined(error))
        if np.isfinite(rates @ rates) and np.abs(rates).max() < 1e100:
            found = f"{plant.name}, compiled, gives no number at {place}, where Python gives {rates.tolist()}"
            return Fault(lane, f"{found}. Whole numbers past 2⁶³ can cause that: write them as floats", False)
        return Fault(lane, f"{plant.name} returned {rates.tolist()} at {place}", True)
