"""A run's metrics, worked out from the loop's tally."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import kernel
from steadyhold_sim.constraints import Constraint
from steadyhold_sim.hardware.actuators import Actuators
from steadyhold_sim.metrics.margins import MARGIN_UNITS, is_margin_name, margin_name
from steadyhold_sim.metrics.setpoints import CHANGE_UNITS
from steadyhold_sim.metrics.tally import Tally
from steadyhold_sim.world import World

Metrics = dict[str, NDArray[Any]]

METRIC_UNITS = {
    "held": "",
    "diverged": "",
    "cost": "",
    "impulse": "input × s",
    "propellant": "kg",
    "settling_time": "s",
    "time_inside": "share",
    "peak_error": "half-widths",
    "rms_error": "half-widths",
    "switches": "",
}
_TYPES = {"held": bool, "diverged": bool, "switches": np.int64}


def metric_names(actuators: Actuators, constraints: Sequence[Constraint]) -> list[str]:
    """Those that every run with these has."""
    names = [name for name in METRIC_UNITS if name != "propellant" or actuators.propellant_per_impulse]
    return [*names, *MARGIN_UNITS, *map(margin_name, range(len(constraints)))] if constraints else names


def unit_of(metric: str) -> str | None:
    """None for a share of time within a limit, and for a count that a controller keeps."""
    name, _, number = metric.rpartition("_")
    if name in CHANGE_UNITS and number.isdecimal():
        return CHANGE_UNITS[name]
    return (METRIC_UNITS | MARGIN_UNITS).get("least_margin" if is_margin_name(metric) else metric)


def read_metrics(packed: Tally, world: World, chosen: Integers) -> Metrics:
    """The metrics of the `chosen` lanes so far. NaN is "has none"; a diverged run's cost is infinite."""
    names = [*METRIC_UNITS, *(limit.name for limit in world.limits)]
    table, dwell = np.empty((len(names), len(chosen))), world.step_at(world.region.dwell)
    _fill(
        packed,
        chosen,
        float(world.dt),
        world.steps,
        dwell,
        float(world.actuators.propellant_per_impulse),
        table,
    )
    metrics = dict(zip(names, table, strict=True))
    if not world.actuators.propellant_per_impulse:
        del metrics["propellant"]
    return metrics | {name: metrics[name].astype(kind) for name, kind in _TYPES.items()}


@partial(kernel, allocates=False)
def _fill(
    tally: Tally, chosen: Integers, dt: float, steps: int, dwell: int, per_impulse: float, table: Floats
) -> None:
    """The rows are in the order of `METRIC_UNITS`, then one for each limit."""
    for column in range(len(chosen)):
        lane = chosen[column]
        alive, step, entered = tally.alive[lane], tally.clock[lane], tally.outside_until[lane]
        impulse = (tally.impulse[lane] + tally.impulse_remainder[lane]) * dt
        steps_judged = tally.judged_before[0] + max(step - tally.settle_step[0] + 1, 0)
        settled, judged = alive & (step - entered >= min(dwell, step)), alive & (steps_judged > 0)
        values = (
            np.float64(alive & (entered <= min(tally.settle_step[0], step))),
            np.float64(not alive),
            tally.cost[lane] * dt if alive else np.inf,
            impulse,
            impulse * per_impulse,
            entered * dt if settled else np.nan,
            tally.steps_inside[lane] / ((step if alive else max(step, steps)) + 1),
            tally.peak[lane] if judged else np.nan,
            np.sqrt(tally.squares[lane] / steps_judged) if judged else np.nan,
            np.float64(tally.switches[lane]),
        )
        for row in range(len(values)):
            table[row, column] = values[row]
        for limit in range(len(tally.limit_step)):
            judged_steps = step - tally.limit_step[limit] + 1
            share = tally.within_limit[limit, lane] / judged_steps if judged_steps > 0 else np.nan
            table[len(values) + limit, column] = share if alive else 0.0
