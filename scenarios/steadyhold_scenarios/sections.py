"""A scenario's tables of numbers, checked against its features and inputs and handed to the simulator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadyhold_core.arrays import Flags, Floats
from steadyhold_scenarios import schema
from steadyhold_scenarios.checking import bad_value, index_of, one_each
from steadyhold_scenarios.formulas import read_outputs
from steadyhold_sim.goal import Cost, Region
from steadyhold_sim.hardware.actuators import Actuators
from steadyhold_sim.hardware.noise import Noise
from steadyhold_sim.hardware.sensors import Sensors
from steadyhold_sim.plants.plant import Parameters

_STANDARD_GRAVITY = 9.80665
_LONGEST_DELAY_IN_STEPS = 10_000
_DIVERGED_IN_ENVELOPES = 1e6


def names(key: str, given: Sequence[str] | None, default: Sequence[str], each: str) -> tuple[str, ...]:
    if given is not None and (len(given) != len(default) or len(set(given)) != len(given)):
        raise bad_value(key, given, f"should have {len(default)} different names, one for each {each}.")
    return tuple(given or default)


def region(stated: schema.RegionTable, features: Sequence[str]) -> Region:
    def each(key: str, default: Floats | None = None) -> Floats:
        value = getattr(stated, key)
        return one_each(f"region.{key}", value, features) if value is not None or default is None else default

    target, half_width, start = each("target"), each("half_width"), each("start")
    centre = each("start_centre", target)
    farthest_start = np.abs(centre - target) + start
    is_free, wraps = np.isinf(half_width), np.zeros(len(features), bool)
    wraps[[index_of("region.wraps", name, features) for name in stated.wraps]] = True
    scale = np.where(wraps, np.pi, np.where(farthest_start > 0, farthest_start, 1.0))
    half_width = np.where(is_free, scale, half_width)
    usual_envelope = np.maximum(farthest_start, half_width) / 0.7
    envelope = each("envelope", np.where(wraps, np.minimum(usual_envelope, np.pi), usual_envelope))
    abort = each("abort", _DIVERGED_IN_ENVELOPES * np.maximum(envelope, farthest_start))
    abort[is_free] = np.inf
    if (abort < np.maximum(farthest_start, half_width)).any():
        raise bad_value("region.abort", stated.abort, "should enclose the stable region and the start box.")
    dwell = stated.settle / 10 if stated.dwell is None else stated.dwell
    return Region(
        target,
        half_width,
        centre,
        start,
        envelope,
        abort,
        stated.settle,
        dwell,
        is_free,
        wraps,
        stated.envelope is not None,
    )


def reaching(region: Region, targets: Sequence[Floats]) -> Region:
    """With a default envelope that has room for the changes from one of `targets` to the next."""
    if region.is_envelope_stated or not targets:
        return region
    jumps = np.abs(np.diff([region.target, *targets], axis=0)).max(axis=0)
    needed = np.where(region.wraps, 0.0, (jumps + region.half_width) / 0.7)
    return replace(region, envelope=np.where(jumps > 0, np.maximum(region.envelope, needed), region.envelope))


def cost(stated: schema.CostTable, features: Sequence[str], inputs: Sequence[str], is_free: Flags) -> Cost:
    on_inputs = ("impulse", "effort", "rest", "switch")
    weights = Cost(
        *(_each(stated, "cost", key, inputs if key in on_inputs else features) for key in Cost._fields)
    )
    return weights._replace(error=weights.error * ~is_free, edge=weights.edge * ~is_free)


def noise(stated: schema.NoiseTable, section: str, rows: Sequence[str]) -> Noise:
    return Noise(_each(stated, section, "uniform", rows), _each(stated, section, "gaussian", rows))


def load(stated: schema.DisturbanceTable, inputs: Sequence[str]) -> Floats:
    return _each(stated, "disturbance", "constant", inputs)


def sensors(stated: schema.SensorsTable, features: Sequence[str], dt: float) -> Sensors:
    _check_span("sensors.delay", stated.delay, dt)
    _check_span("sensors.period", stated.period or dt, dt)
    period = round((stated.period or dt) / dt, 6)
    if period < 1 or not period.is_integer():
        raise bad_value(
            "sensors.period", stated.period, f"should be a whole number of steps of dt = {dt:g} s."
        )
    rows = stated.measures or features
    errors = {key: _each(stated, "sensors", key, rows) for key in ("bias", "drift", "random_walk", "quantum")}
    outputs = read_outputs(rows, features) if tuple(rows) != tuple(features) else ()
    return Sensors(
        noise(stated, "sensors", rows), delay=stated.delay, period=int(period), outputs=outputs, **errors
    )


def _check_span(key: str, seconds: float, dt: float) -> None:
    if seconds > _LONGEST_DELAY_IN_STEPS * dt:
        raise bad_value(key, seconds, f"is over {_LONGEST_DELAY_IN_STEPS} steps. It is in seconds.")


def actuators(
    stated: schema.ActuatorsTable,
    inputs: Sequence[str],
    usual_wheels: Sequence[int],
    has_thrusters: bool,
    dt: float,
) -> Actuators:
    _check_span("actuators.delay", stated.delay, dt)
    is_thruster = np.ones(len(inputs), bool)
    named_wheels = [index_of("actuators.wheels", wheel, inputs) for wheel in stated.wheels or ()]
    is_thruster[list(usual_wheels) if stated.wheels is None else named_wheels] = False
    per_impulse = 1 / _STANDARD_GRAVITY / stated.arm / stated.specific_impulse
    return Actuators(
        is_thruster,
        gain=_each(stated, "actuators", "gain", inputs),
        thrust_error=_each(stated, "actuators", "thrust_error", inputs),
        lag=_each(stated, "actuators", "lag", inputs),
        minimum_impulse=_each(stated, "actuators", "minimum_impulse", inputs) * is_thruster,
        propellant_per_impulse=per_impulse if has_thrusters else 0.0,
        delay=stated.delay,
        dwell=_each(stated, "actuators", "dwell", inputs),
    )


def dispersion(stated: dict[str, float | tuple[float, ...]], parameters: Parameters) -> Floats:
    for name in stated:
        index_of("dispersion", name, list(parameters))
    spreads = [
        one_each(
            f"dispersion.{name}", stated.get(name, 0.0), [f"{name}[{item}]" for item in range(np.size(value))]
        )
        for name, value in parameters.items()
    ]
    return np.concatenate([np.empty(0), *spreads])


def switching(
    stated: dict[str, dict[str, float]], features: Sequence[str], inputs: Sequence[str]
) -> Floats | None:
    """Each input's weights on the features, then on the other inputs."""
    if not stated:
        return None
    weights = np.zeros((len(inputs), len(features) + len(inputs)))
    for name, terms in stated.items():
        row = index_of("switching", name, inputs)
        for term, weight in terms.items():
            weights[row, index_of(f"switching.{name}", term, [*features, *inputs])] = weight
    if np.linalg.matrix_power(weights[:, len(features) :] != 0, len(inputs)).any():
        raise bad_value("switching", stated, "feeds an input forward into itself. Remove the loop.")
    return weights


def _each(stated: schema.StrictTable, section: str, key: str, rows: Sequence[str]) -> Floats:
    return one_each(f"{section}.{key}", getattr(stated, key), rows)
