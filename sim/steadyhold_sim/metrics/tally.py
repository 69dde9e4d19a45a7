"""The sums that the loop keeps as it goes, so that a campaign needs no record of its steps."""

from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import (
    Chosen,
    Floats,
    Indices,
    Integers,
    LaneFlags,
    LaneFloats,
    LaneIndices,
    LaneIntegers,
    aligned,
)
from steadyhold_core.jit.arithmetic import greater, multiply_add
from steadyhold_core.jit.kernels import each_lane, fixed, inline, unrolled
from steadyhold_sim.goal import Cost, error_cost, input_cost
from steadyhold_sim.world import World


class Tally(NamedTuple):
    """Constants, then one running value a lane. Errors are in half-widths and times in steps."""

    target: Floats
    per_half_width: Floats  # 0 for a free feature.
    wrapping: Integers  # The rows of the angles that wrap.
    abort: Floats
    safe_squares: float  # No feature is past its abort limit while the squared errors sum to less.
    weights: Cost
    thruster: Floats
    switch_cost: Floats  # [action, action], for a step; or no rows.
    settle_step: Integers  # This and the next hold one value, which a change of target moves.
    judged_before: Integers  # The steps judged under earlier targets.
    running: Integers  # One value: how many runs went on from the step last watched.
    limit_feature: Integers
    limit_bound: Floats
    limit_step: Integers

    alive: LaneFlags
    diverged_at: LaneIntegers
    within_limit: LaneIntegers
    was_within_limit: LaneFlags
    switches: LaneIndices
    previous_action: LaneIndices
    clock: LaneFloats  # The step last watched.
    outside_until: LaneFloats
    steps_inside: LaneFloats
    cost: LaneFloats
    cost_now: LaneFloats
    impulse: LaneFloats
    impulse_remainder: LaneFloats
    peak: LaneFloats
    squares: LaneFloats


def start_tally(world: World, lanes: int) -> Tally:
    region, limits, cost, commands = world.region, world.limits, world.cost, world.commands
    return Tally(
        region.target.copy(),
        ~region.is_free / region.half_width,
        np.flatnonzero(region.wraps),
        np.minimum(region.abort, np.finfo(float).max),
        0.99 * float(min((region.abort / region.half_width).min(), 1e150)) ** 2,
        world.cost._replace(rest=world.cost.rest * world.actuators.gain),  # It is charged on what they give.
        world.actuators.is_thruster.astype(float),
        cost.of_switches(commands, commands) / world.dt if cost.switch.any() else np.empty((0, 0)),
        np.array([world.first_judged_step(region.settle)], np.int64),
        np.zeros(1, np.int64),
        np.array([lanes], np.int64),
        np.array([limit.feature for limit in limits], np.int64),
        np.array([limit.bound for limit in limits], float),
        np.array([world.first_judged_step(limit.after) for limit in limits], np.int64),
        np.ones(lanes, bool),
        np.full(lanes, -1, np.int64),
        np.zeros((len(limits), lanes), np.int64),
        np.zeros((len(limits), lanes), bool),
        np.zeros(lanes, np.int32),
        np.full(lanes, world.idle, np.int32),
        aligned(np.full(lanes, -1.0)),
        *aligned(np.zeros((8, lanes))),
    )


def see_jump(tally: Tally, chosen: Chosen, features: Floats) -> None:
    """Take in features that were put in place just after a step, and may be gone by the next."""
    worst = (np.abs(features.T - tally.target) * tally.per_half_width).max(axis=1)
    step, until, peak = tally.clock[chosen], tally.outside_until[chosen], tally.peak[chosen]
    tally.outside_until[chosen] = np.where(worst > 1, step + 1, until)
    tally.peak[chosen] = np.where(step >= tally.settle_step[0], np.fmax(peak, worst), peak)


@inline
def watch(tally: Tally, rows: int, features: Floats, swing: Floats) -> None:
    """Take in the true features of the next step and their `swing` on the way."""
    clock, weights, lanes, safe = tally.clock, tally.weights, len(tally.clock), 0
    settle_step = tally.settle_step[0]
    for lane in each_lane(lanes):
        cost = squares = worst = on_way = 0.0
        for row in unrolled(rows):
            scale, edge_from = fixed(tally.per_half_width, row), fixed(weights.edge_from, row)
            size = abs(features[row, lane] - fixed(tally.target, row)) * scale
            cost = error_cost(size, fixed(weights.error, row), fixed(weights.edge, row), edge_from, cost)
            squares, worst = multiply_add(size, size, squares), greater(worst, size) if row else size
            on_way = greater(on_way, swing[row, lane] * scale) if row else swing[row, lane] * scale
        clock[lane] = step = clock[lane] + 1
        # The sum of squares is NaN if any feature is, while `worst` may have dropped it.
        is_inside = multiply_add(0.0, squares, worst) <= 1.0
        judged = 1.0 if step >= settle_step else 0.0
        tally.cost_now[lane] = cost
        tally.steps_inside[lane] += 1.0 if is_inside else 0.0
        # Without the sums, LLVM stores a running maximum only where it grows, and masked stores are slow.
        entry = greater(0.0 if is_inside else step + 1, step if on_way > 1.0 else 0.0)
        tally.outside_until[lane] = greater(tally.outside_until[lane], entry) + 0.0
        worst = greater(on_way if step > settle_step else 0.0, judged * worst)
        tally.peak[lane] = greater(tally.peak[lane], worst) + 0.0
        tally.squares[lane] = multiply_add(judged, squares, tally.squares[lane])
        safe += squares <= tally.safe_squares
    tally.running[0] = lanes if safe == lanes else _end_diverged(tally, rows, features)


@inline
def watch_limits(tally: Tally, features: Floats, swing: Floats) -> None:
    alive, clock, lanes = tally.alive, tally.clock, len(tally.clock)
    for limit in range(len(tally.limit_bound)):
        row, bound, first_step = tally.limit_feature[limit], tally.limit_bound[limit], tally.limit_step[limit]
        for lane in each_lane(lanes):
            within = (abs(features[row, lane] - tally.target[row]) <= bound) & (clock[lane] >= first_step)
            # An excursion that neither end of a step shows counts as one state outside.
            was_missed = tally.was_within_limit[limit, lane] & (swing[row, lane] > bound)
            tally.within_limit[limit, lane] += alive[lane] & (within > was_missed)
            tally.was_within_limit[limit, lane] = within


@inline
def _end_diverged(tally: Tally, rows: int, features: Floats) -> int:
    running = 0
    for lane in range(len(tally.alive)):
        within = True
        for row in unrolled(rows):
            within &= abs(features[row, lane] - tally.target[row]) <= tally.abort[row]  # NaN is not.
        if tally.alive[lane] and not within:
            tally.alive[lane], tally.diverged_at[lane] = False, tally.clock[lane]
        running += tally.alive[lane]
    return running


@inline
def spend(tally: Tally, rows: int, has_rest: bool, action: Indices, applied: Floats) -> None:
    """Add one step's cost: that of the features last watched, and of what the actuators really gave."""
    alive, weights = tally.alive, tally.weights
    for lane in each_lane(len(action)):
        cost, pulse = tally.cost_now[lane], 0.0
        for row in unrolled(rows):
            from_rest = applied[row, lane] - (fixed(weights.rest, row) if has_rest else 0.0)
            cost = input_cost(from_rest, fixed(weights.impulse, row), fixed(weights.effort, row), cost)
            pulse = multiply_add(fixed(tally.thruster, row), abs(applied[row, lane]), pulse)
        tally.cost[lane] += cost
        # Knuth's two-sum keeps what rounding drops, so that k equal pulses total exactly k times one.
        before, pulse = tally.impulse[lane], pulse if alive[lane] else 0.0
        tally.impulse[lane] = after = before + pulse
        taken = after - before
        tally.impulse_remainder[lane] += (before - (after - taken)) + (pulse - taken)
    switches, previous = tally.switches, tally.previous_action
    for lane in each_lane(len(action) if len(tally.switch_cost) else 0):
        tally.cost[lane] += tally.switch_cost[np.uint32(previous[lane]), np.uint32(action[lane])]
    for lane in each_lane(len(action)):
        switches[lane] += alive[lane] & (action[lane] != previous[lane])
        previous[lane] = action[lane]
