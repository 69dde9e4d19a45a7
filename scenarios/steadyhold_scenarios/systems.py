"""A plant given in Python: a function, or a system of python-control or SciPy. Neither library is imported."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.expressions import quoted
from steadyhold_recognizer.names import generated_names
from steadyhold_recognizer.signals import LinearSignal
from steadyhold_scenarios.checking import BadValueError
from steadyhold_scenarios.loader import Document, as_toml_value
from steadyhold_scenarios.nonlinear_systems import Equation, as_plant, equations_of
from steadyhold_scenarios.transfer_functions import realized
from steadyhold_scenarios.user_code import GivenFunction
from steadyhold_sim.plants.tracing import for_symbols, formulas

_SAY_MEASURES = "Say what is read of the state, in sensors.measures."


def with_plant_stated(document: Document) -> tuple[Document, GivenFunction | None]:
    """The document as a file could hold it, with what a system knows filled in; and the function, if one is left."""
    plant = document.get("plant")
    if not isinstance(plant, dict):
        return document, None
    if callable(plant.get("step")) and "model" not in plant:
        parameters = {name: value for name, value in plant.items() if name != "step"}
        return _with_function(document | {"plant": parameters}, GivenFunction.of(plant["step"], is_map=True))
    model = plant.get("model")
    if hasattr(model, "to_ss") or hasattr(model, "nstates"):
        return _with_system(document, model)
    return _with_function(document, GivenFunction.of(model)) if callable(model) else (document, None)


def _with_function(document: Document, code: GivenFunction) -> tuple[Document, GivenFunction]:
    return document | {"plant": document["plant"] | {"model": code.label}}, code


def _with_system(document: Document, system: Any) -> tuple[Document, GivenFunction | None]:
    period = document.get("dt") if system.dt is True else system.dt or 0.0
    if period:
        document = {"dt": float(period)} | document
    inputs = _names(getattr(system, "input_labels", None))
    # Inputs that the system has named are matched by name. Its default names say nothing.
    if inputs and not (document.get("inputs") and all(re.fullmatch(r"u\d+", name) for name in inputs)):
        document = _with_default(document, "actuators", "names", inputs)
    if hasattr(system, "to_ss") or hasattr(system, "A") or hasattr(system, "num"):
        return _with_linear(document, system, period), None
    if not system.nstates or not hasattr(system, "updfcn"):
        raise BadValueError(
            f"plant.model is a {type(system).__name__} with no states. Give one with dynamics."
        )
    if period and not np.isclose(period, document["dt"], rtol=1e-9, atol=0):
        raise BadValueError(
            f"dt = {document['dt']}, but plant.model is sampled every {period:g} s. Leave dt out."
        )
    numbers = {name: as_toml_value(value) for name, value in system.params.items() if _is_number(name, value)}
    document = _with_default(document, "features", "names", _names(system.state_labels))
    document = document | {"plant": numbers | document["plant"]}
    names = tuple(name for name in document["plant"] if name != "model")
    update, outputs = equations_of(system)
    _check_time_invariant(update, system)
    document = _with_outputs(document, system.nstates, partial(_formulas, outputs, system))
    return _with_function(
        document, GivenFunction(as_plant(update, names), _names([system.name])[0], bool(period))
    )


def _with_outputs(document: Document, states: int, written: Callable[[list[str]], list[str]]) -> Document:
    """Unless the scenario says what is measured, that is the outputs, which are `written` over the features' names."""
    features, sensors = document.get("features"), document.get("sensors", {})
    names = features.get("names") if isinstance(features, dict) else None
    if not isinstance(names, list) or not isinstance(sensors, dict) or "measures" in sensors:
        return document
    if len(names) != states or not all(isinstance(name, str) for name in names):
        return document  # The schema says what is wrong.
    measures = list(dict.fromkeys(written(names)))
    if not measures:
        raise BadValueError(f"plant.model has no output that depends on its state. {_SAY_MEASURES}")
    is_whole = measures == list(map(quoted, names))
    return document if is_whole else _with_default(document, "sensors", "measures", measures)


def _formulas(outputs: Equation, system: Any, names: list[str]) -> list[str]:
    random, idle = np.random.default_rng(0), np.zeros(system.ninputs)
    states = random.normal(size=(7, len(names))) * np.logspace(-3, 3, 7)[:, None]

    def at(states: Floats, command: Floats = idle) -> Floats:
        return np.array([outputs(0.0, state, command, {}) for state in states], float)

    try:
        with np.errstate(all="ignore"):
            some, pushes = abs(states[:4]), np.outer([0.1, -1, 100], random.uniform(1, 2, len(idle)))
            direct = np.nan_to_num([at(some, push) - at(some) for push in pushes])
            if (np.ptp(direct, axis=1) > 1e-9 * (abs(direct).max(axis=1) + abs(at(some)).max(axis=0))).any():
                raise ValueError("an input acts on one directly, by an amount that depends on the state")
            try:
                traceable = for_symbols(outputs)
                found = formulas(lambda x: traceable(0.0, x, idle, {}), list(map(quoted, names)))
            except TypeError:  # A part takes only numbers, but the outputs may yet be linear.
                c = at(np.eye(len(names))).T
                if not np.allclose(at(states), states @ c.T, rtol=1e-9, atol=0):
                    raise
                found = _weighted_sums(c, np.zeros(1), names)
    except Exception as error:
        problem = f"plant.model's outputs cannot be written as formulas ({error}). {_SAY_MEASURES}"
        raise BadValueError(problem) from error
    _warn_of_feedthrough(direct)
    return found


def _weighted_sums(c: Floats, d: Floats, names: list[str]) -> list[str]:
    _warn_of_feedthrough(d)
    return [LinearSignal("", row).formula(names) for row in c if row.any()]


def _warn_of_feedthrough(direct: Floats) -> None:
    if np.any(direct):
        warnings.warn(
            "plant.model passes an input straight to an output. That part (D u) is known from the command, so outputs "
            "are taken without it. On a real plant, subtract it from each reading.",
            stacklevel=2,
        )


def _check_time_invariant(update: Equation, system: Any) -> None:
    state, command = np.linspace(0.3, 0.7, system.nstates), np.full(system.ninputs, 0.4)
    try:
        with np.errstate(all="ignore"):
            now, *later = (update(time, state.copy(), command.copy(), {}) for time in (0, 0.37, 1e6))
    except BadValueError:
        raise
    except Exception:  # It is tried again at the target, where a slip is explained.
        return
    if not all(np.array_equal(now, other, equal_nan=True) for other in later):
        raise BadValueError(
            "plant.model depends on the time, and a plant has no clock. Make time a state, or use [[events]]."
        )


def _with_linear(document: Document, system: Any, period: float | None) -> Document:
    if hasattr(system, "A"):
        a, b, c, d = (np.asarray(getattr(system, name)) for name in "ABCD")
        states = _names(getattr(system, "state_labels", None)) or list(generated_names(len(a)))
    else:
        transfer = system.to_tf() if hasattr(system, "to_tf") else system
        a, b, c, d, states = realized(transfer, _names(getattr(system, "output_labels", None)))
        _warn_of_feedthrough(d)  # Here it changes the features too.
        d = 0 * d
    region = document.get("region")
    if (
        isinstance(region, dict)
        and isinstance(target := region.get("target"), list)
        and len(target) != len(a)
    ):
        raise BadValueError(
            f"region.target has {len(target)} entries, and plant.model has {len(a)} states: {', '.join(states)}. "
            "Give an entry for each."
        )
    matrices = {"model": "linear", "A": a.tolist(), "B": b.tolist()}
    document = document | {
        "plant": document["plant"] | matrices | ({"sample_time": period} if period else {})
    }
    return _with_outputs(
        _with_default(document, "features", "names", states), len(a), partial(_weighted_sums, c, d)
    )


def _with_default(document: Document, table: str, key: str, value: Any) -> Document:
    stated = document.get(table, {})
    return document | {table: {key: value} | stated} if isinstance(stated, dict) else document


def _names(labels: Sequence[str] | None) -> list[str]:
    """`x[0]` becomes `x0`, so that an expression can name it."""
    return [re.sub(r"\W", "_", re.sub(r"\[(\d+)\]", r"\1", label)) for label in labels or ()]


def _is_number(name: str, value: Any) -> bool:
    """Whole numbers are left as they are, since they may count or index."""
    is_real = isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f"
    is_named = name.isidentifier() and not name.startswith("_") and name not in ("model", "lambda")
    return is_real and is_named and np.ndim(value) <= 2 and bool(np.size(value) and np.isfinite(value).all())
