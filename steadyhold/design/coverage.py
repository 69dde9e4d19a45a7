"""Which of a scenario's keys a proof covers."""

from collections.abc import Iterator

from pydantic import BaseModel

from steadyhold_controllers.proof.trusted.assumptions import why_unprovable
from steadyhold_scenarios.scenario import Scenario

# A key that is not listed here must be at its default, so an effect added to the simulator is refused until the
# proof is taught it. None stands for all of a section's keys.
_COVERED: dict[str, set[str] | None] = {
    "disturbance": {"uniform", "gaussian", "constant"},
    "sensors": {"uniform", "gaussian", "bias", "quantum", "delay", "period", "measures"},
    "actuators": {
        "names",
        "wheels",
        "gain",
        "thrust_error",
        "lag",
        "delay",
        "dwell",
        "arm",
        "specific_impulse",
    },
    "region": {
        "target",
        "half_width",
        "start",
        "start_centre",
        "envelope",
        "abort",
        "settle",
        "dwell",
        "wraps",
    },
    "features": {"names", "units"},
    **dict.fromkeys(
        ("dt", "substeps", "tolerance", "plant", "dispersion", "actions", "inputs", "constraints")
    ),
    # These change nothing about how a given rule list runs.
    **dict.fromkeys(
        ("version", "title", "expect", "controller", "duration", "cost", "requirements", "signals")
    ),
    **dict.fromkeys(
        ("estimator", "switching", "teacher", "synthesis", "partitions", "potential", "template", "alarm")
    ),
}
_WHY_NOT = {
    "random_walk": "is noise with no bound",
    "drift": "grows without bound",
    "minimum_impulse": "gives the loop a memory that the proof does not model",
    "events": "change the loop during a run",
}


def uncovered(scenario: Scenario) -> str | None:
    """Why no proof can be tried, whatever the controller."""
    reasons = [
        f"{key} {_WHY_NOT.get(key.rpartition('.')[2], 'is an effect that the proof does not model')}"
        for key in _uncovered_keys(scenario.spec)
    ]
    return "; ".join(reasons) or why_unprovable(scenario.world)


def _uncovered_keys(spec: BaseModel) -> Iterator[str]:
    for section, value in spec:
        if section not in _COVERED:
            if _is_set(spec, section):
                yield section
        elif (covered := _COVERED[section]) is not None:
            yield from (f"{section}.{key}" for key, _ in value if key not in covered and _is_set(value, key))


def _is_set(section: BaseModel, key: str) -> bool:
    value = getattr(section, key)
    default = type(section).model_fields[key].get_default(call_default_factory=True)
    return any(item != default for item in value) if isinstance(value, tuple) else bool(value != default)
