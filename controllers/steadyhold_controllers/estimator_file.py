"""An estimator as a controller's file holds it, and whether it fits a scenario."""

from dataclasses import fields
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_core.errors import InputError
from steadyhold_sim.estimator import MOST_PREDICTED_STEPS, Estimator

_Names = Annotated[list[str], Field(min_length=1)]
_Steps = Annotated[int, Field(ge=0, le=MOST_PREDICTED_STEPS)]
_Matrix = list[list[float]]


class _EstimatorRecord(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)

    dt: Annotated[float, Field(gt=0)]
    features: _Names
    inputs: _Names
    outputs: _Names
    actions: _Names
    commands: _Matrix
    idle: Annotated[int, Field(ge=0)]
    target: list[float]
    start: Annotated[list[float], Field(min_length=1)]
    drift: list[float]
    transition: _Matrix
    drive: _Matrix
    resting_output: list[float]
    observation: _Matrix
    first_gain: _Matrix
    gain: _Matrix
    offset: list[float]
    retarget: _Matrix
    readout: _Matrix
    history: list[_Matrix]
    delay: _Steps
    wait: _Steps
    period: Annotated[int, Field(ge=1, lt=2**31)]
    wraps: list[bool]
    output_wraps: list[bool]
    rest_reach: list[Annotated[float, Field(ge=0)]]
    dwell: list[Annotated[int, Field(ge=0, lt=2**31)]]
    shows_last: list[bool]


def to_document(estimator: Estimator) -> dict[str, Any]:
    """`summary` is for readers, and is not read back."""
    values = {field.name: np.asarray(getattr(estimator, field.name)).tolist() for field in fields(estimator)}
    return {"summary": str(estimator).splitlines(), **values}


def from_document(document: Any) -> Estimator:
    try:
        record = _EstimatorRecord.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, ("estimator", *fault["loc"])))
        raise InputError(f"The controller is damaged. {where}: {fault['msg']}.") from error
    features, inputs, outputs = map(len, (record.features, record.inputs, record.outputs))
    states = len(record.start)
    seen = features + int(np.count_nonzero(record.rest_reach)) + sum(record.shows_last)
    shapes = {
        **dict.fromkeys(("target", "wraps"), (features,)),
        **dict.fromkeys(("start", "drift"), (states,)),
        **dict.fromkeys(("resting_output", "output_wraps"), (outputs,)),
        **dict.fromkeys(("rest_reach", "dwell", "shows_last"), (inputs,)),
        **dict.fromkeys(("first_gain", "gain"), (states, outputs)),
        "commands": (len(record.actions), inputs),
        "transition": (states, states),
        "drive": (states, inputs),
        "observation": (outputs, states),
        "offset": (seen,),
        "retarget": (seen, features),
        "readout": (seen, states),
        "history": (max(record.delay, 1), seen, inputs),
    }
    values: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in record}
    for name, shape in shapes.items():
        if np.array(values[name], object).shape != shape:
            raise InputError(f"The controller is damaged. estimator.{name} should have the shape {shape}.")
        values[name] = np.array(values[name])
    if record.idle >= len(record.actions):
        raise InputError("The controller is damaged. estimator.idle is not one of its actions.")
    return Estimator(**values)


def estimator_of(model: Any) -> Estimator | None:
    """The one that is stored with a recognizer or a classical law."""
    document = getattr(model, "estimator_document", None)
    return None if document is None else from_document(document)


def check_fit(estimator: Estimator, scenario: ScenarioLike) -> None:
    """Other noise, delays and parameters are allowed: that is how a design's robustness is tried."""
    for what, own, offered in (
        ("sensors", estimator.outputs, scenario.output_names),
        ("features", estimator.features, scenario.feature_names),
        ("inputs", estimator.inputs, scenario.input_names),
    ):
        if own != offered:
            raise InputError(
                f"The controller's estimator is for the {what} {', '.join(own)}, but the scenario's are "
                f"{', '.join(offered)}. Give the scenario those, or synthesize for this one."
            )
    if estimator.dt != scenario.dt:
        raise InputError(
            f"The controller's estimator steps by dt = {estimator.dt:g} s, and the scenario by {scenario.dt:g} s. "
            "Make them the same, or synthesize for this one."
        )
