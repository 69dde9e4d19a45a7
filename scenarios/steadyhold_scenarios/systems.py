"""A plant given in Python: a function, or a system of python-control or SciPy. Neither library is imported."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.expressions import quoted
from steadyhold_recognizer.names import generated_names
from steadyhold_recognizer.signals import LinearSignal
from steadyhold_scenarios.checking import BadValueError
from steadyhold_scenarios.loader import Document, as_toml_value
from steadyhold_scenarios.user_code import GivenFunction
from steadyhold_sim.plants.tracing import for_symbols, formulas

_SAY_MEASURES = "Say what is read of the state, in sensors.measures."
_FEEDS_THROUGH = (
    f"plant.model passes an input straight to an output, and sensors read only the state. {_SAY_MEASURES}"
)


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
    # An interconnection hands parameters to its parts only in `dynamics`.
    update = system.dynamics if hasattr(system, "syslist") else system.updfcn
    _check_time_invariant(update, system)
    outputs = system.output if hasattr(system, "syslist") else system.outfcn or _whole_state
    document = _with_outputs(document, system, partial(_formulas, outputs, system))
    function = _as_plant(update, dict(system.params), names)
    return _with_function(document, GivenFunction(function, _names([system.name])[0], bool(period)))


def _with_outputs(document: Document, system: Any, written: Callable[[list[str]], list[str]]) -> Document:
    """Unless the scenario says what is measured, that is the outputs, which are `written` over the features' names."""
    features, sensors = document.get("features"), document.get("sensors", {})
    names = features.get("names") if isinstance(features, dict) else None
    if not isinstance(names, list) or not isinstance(sensors, dict) or "measures" in sensors:
        return document
    if len(names) != _order(document, system) or not all(isinstance(name, str) for name in names):
        return document  # The schema says what is wrong.
    measures = list(dict.fromkeys(written(names)))
    is_whole = measures == list(map(quoted, names))
    return document if is_whole else _with_default(document, "sensors", "measures", measures)


def _order(document: Document, system: Any) -> int:
    return len(document["plant"]["A"]) if document["plant"]["model"] == "linear" else int(system.nstates)


def _whole_state(_time: float, state: Any, _command: Any, _params: Any) -> Any:
    return state


def _formulas(outputs: Callable[..., Any], system: Any, names: list[str]) -> list[str]:
    command, params = np.zeros(system.ninputs), dict(system.params)

    def at(states: Floats, push: float = 0.0) -> Floats:
        return np.array([np.ravel(outputs(0.0, state, command + push, params)) for state in states], float)

    states = np.random.default_rng(0).normal(size=(7, len(names))) * np.logspace(-3, 3, 7)[:, None]
    try:
        with np.errstate(all="ignore"):
            if np.array_equal(at(np.abs(states[:4])), at(np.abs(states[:4]), 1.0), equal_nan=True):
                try:
                    traceable = for_symbols(outputs)
                    return formulas(lambda x: traceable(0.0, x, command, params), list(map(quoted, names)))
                except TypeError:  # An interconnection takes only numbers, but its outputs are often linear.
                    c = at(np.eye(len(names))).T
                    if not np.allclose(at(states), states @ c.T, rtol=1e-9, atol=0):
                        raise
                    return _weighted_sums(c, np.zeros(1), names)
    except Exception as error:
        problem = f"plant.model's outputs cannot be written as formulas ({error}). {_SAY_MEASURES}"
        raise BadValueError(problem) from error
    raise BadValueError(_FEEDS_THROUGH)


def _weighted_sums(c: Floats, d: Floats, names: list[str]) -> list[str]:
    if np.any(d):
        raise BadValueError(_FEEDS_THROUGH)
    return [LinearSignal("", row).formula(names) for row in c if row.any()]


def _as_plant(
    update: Callable[..., Any], fixed: Mapping[str, Any], names: tuple[str, ...]
) -> Callable[..., Any]:
    def plant(state: Any, command: Any, p: Any) -> Any:
        given = {name: getattr(p, name) for name in names}
        arrays = {name: np.array(value) for name, value in given.items() if isinstance(value, tuple)}
        return np.ravel(
            np.array(update(0.0, np.array(state), np.array(command), {**fixed, **given, **arrays}))
        )

    return plant


def _check_time_invariant(update: Callable[..., Any], system: Any) -> None:
    state, command = np.linspace(0.3, 0.7, system.nstates), np.full(system.ninputs, 0.4)
    try:
        with np.errstate(all="ignore"):
            now, *later = (
                np.array(update(t, state, command, dict(system.params)), float) for t in (0, 0.37, 1e6)
            )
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
        (output,) = _names(getattr(system, "output_labels", None))[:1] or ["y"]
        a, b = _observed_form(system.to_tf() if hasattr(system, "to_tf") else system)
        c, d = np.eye(1, len(a)), np.zeros(1)
        states = [output, *(f"{output}_{order}" for order in range(1, len(a)))]
    matrices = {"model": "linear", "A": a.tolist(), "B": b.tolist()} | (
        {"sample_time": period} if period else {}
    )
    document = document | {"plant": document["plant"] | matrices}
    return _with_outputs(
        _with_default(document, "features", "names", states), system, partial(_weighted_sums, c, d)
    )


def _observed_form(transfer: Any) -> tuple[Floats, Floats]:
    """A and B for the states y, y′, y″ and so on (sampled: the next values of y), less the input's share of each."""
    if (
        getattr(transfer, "ninputs", 1) > 1
        or getattr(transfer, "noutputs", 1) > 1
        or np.ndim(transfer.num) == 2
    ):
        raise BadValueError(
            "plant.model is a transfer function with several inputs or outputs. Give it in state space."
        )
    numerator, denominator = (np.trim_zeros(np.ravel(part), "f") for part in (transfer.num, transfer.den))
    order = len(denominator) - 1
    if len(numerator) > order:
        raise BadValueError(
            "plant.model passes its input straight to its output. Give a transfer function whose numerator is of a "
            "lower degree than its denominator, as a sensor's lag would make it."
        )
    a = np.eye(order, k=1)
    a[-1] = -denominator[:0:-1] / denominator[0] + 0.0
    markov = np.zeros(order)
    for place, value in enumerate(np.pad(numerator, (order - len(numerator), 0))):
        markov[place] = (value - denominator[place:0:-1] @ markov[:place]) / denominator[0]
    return a, markov[:, None]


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
