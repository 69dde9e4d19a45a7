"""What `fit`, `synth` and `rules` share: making a classifier of any kind, and reporting on it."""

import inspect
from collections.abc import Iterable
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyhold.cli.console import emit
from steadyhold_core.errors import InputError, suggest
from steadyhold_recognizer.storage import KINDS

if TYPE_CHECKING:
    from steadyhold_recognizer.classifier import Classifier
    from steadyhold_recognizer.rules.rule_list import Recognizer
    from steadyhold_recognizer.tables.table import Table

_HOLDOUT, _FEWEST_HELD_OUT_OF, _MOST_HELD_OUT_OF = 0.2, 20, 1_000_000
"""Holding out takes a second fit, so on a larger table it waits to be asked for."""
_MOST_ROWS_LISTED = 50

Method = Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(KINDS)}.")]
MethodSettings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the method, such as degree=2."),
]


def unfitted(method: str, settings: list[str] | None, **defaults: Any) -> Any:
    """A classifier with these settings, and with those of `defaults` that it has."""
    from steadyhold_scenarios.loader import parse_setting

    if method not in KINDS:
        raise InputError(f"--method {method}: no such method. {suggest(method, KINDS)}")
    module, name = KINDS[method]
    kind, given = getattr(import_module(module), name), dict(map(parse_setting, settings or ()))
    known = inspect.signature(kind).parameters
    for key in sorted(given.keys() - known.keys()):
        raise InputError(f"--set {key}: {method} has no such setting. {suggest(key, known)}")
    return kind(**{key: value for key, value in defaults.items() if key in known} | given)


def signal_texts(options: Iterable[str], plain: bool) -> dict[str, str] | None:
    """What `--signal` and `--plain` ask of `Recognizer.fit`."""
    texts: dict[str, str] = {}
    for option in options:
        name, _, text = map(str.strip, option.partition("="))
        if not name or not text or name in texts:
            raise InputError(f"--signal {option}: give a new name and an expression, as in 's=x + 0.3 * v'.")
        texts[name] = text
    if plain and texts:
        raise InputError("--plain fits without signals. Leave out either it or --signal.")
    return texts if texts or plain else None


def signal_formulas(recognizer: "Recognizer") -> dict[str, str]:
    return {signal.name: signal.formula(recognizer.feature_names) for signal in recognizer.signals}


def fit_and_show_rules(
    recognizer: "Recognizer",
    table: "Table",
    signals: dict[str, str] | None,
    set_aside: float,
    holdout: float | None,
    out: Path,
    as_json: bool,
) -> None:
    """Fit a rule list, save it, and say how it does on its table."""
    from steadyhold_core.confidence import round_down
    from steadyhold_recognizer.methods.avo import capacity, held_out_accuracy
    from steadyhold_recognizer.rules.learning.relevant_columns import is_symbolic

    names = {"feature_names": table.feature_names, "input_names": table.action_names}
    recognizer.fit(table.states, table.actions, signals=signals, set_aside=set_aside, **names)  # type: ignore[arg-type]
    if signals:
        recognizer = recognizer.with_boxes(recognizer.boxes, recognizer.signals)
    known, aside, formulas = recognizer.precedents, recognizer.set_aside, signal_formulas(recognizer)
    # A table of a controller's cells has no fresh states. Any other may be a noisy log.
    is_log = recognizer.overruled or aside or not is_symbolic(known)
    if holdout is None and is_log and _FEWEST_HELD_OUT_OF <= len(known) <= _MOST_HELD_OUT_OF:
        holdout = _HOLDOUT
    held = held_out_accuracy(recognizer, holdout, signals=signals) if holdout else None
    tested = recognizer.law.faces > 0
    for signal in recognizer.signals:
        tested[signal.features] = True
    unused = [name for name, is_tested in zip(table.feature_names, tested, strict=False) if not is_tested]
    unused += [name for name in signals or () if name not in formulas]
    result: dict[str, Any] = {
        "rows": len(table.states),
        "states": len(known),
        "states_with_several_actions": int((known.choices > 1).sum()),
        "features": table.feature_names,
        "action_columns": table.action_names,
        "left_out": table.left_out,
        "passed_over": table.passed_over,
        "unused": unused,
        "signals": formulas,
        "actions": len(recognizer.labels),
        "mean_admitted": float(known.choices.mean()),
        "lists": len(recognizer.lists),
        "rules": len(recognizer.rules),
        "faces": recognizer.face_count,
        "errors": recognizer.errors(table.states, table.actions),
        "overruled": recognizer.overruled,
        "set_aside": aside,
        "shrunk_cubes": known.shrunk,
        "least_radius": recognizer.least_radius,
        "capacity": asdict(capacity(recognizer)),
        "held_out": held and asdict(held),
        "out": str(out),
    }
    scale = "its range" if recognizer.scale is None else "the scale given"
    lines = {
        "Table": "{rows:,} rows, {states:,} states, {states_with_several_actions:,} of them with several "
        "admissible actions ({mean_admitted:.3g} on average)".format_map(result),
        "Features": ", ".join(table.feature_names),
        "Actions": f"{len(recognizer.labels):,}, from column {', '.join(table.action_names)}",
        "Left out": ", ".join(table.left_out),
        "Not needed": ", ".join(unused),
        "Signals": "; ".join(f"{name} = {formula}" for name, formula in formulas.items()),
        "Passed over": "; ".join(table.passed_over),
        "Overruled": recognizer.overruled
        and f"{recognizer.overruled:,} rows, whose action is outnumbered at their state",
        "Set aside": aside and _rows_in_words(aside),
        "Rules": "{rules:,}{in_lists}, with {faces:,} faces and {errors:,} errors on the table".format(
            in_lists=f" in {len(recognizer.lists)} lists" if len(recognizer.lists) > 1 else "", **result
        ),
        "Guard cubes": known.shrunk
        and f"{known.shrunk:,} are smaller than the margin asks; --plain keeps all whole",
        "Least radius": f"{round_down(recognizer.least_radius, 3):g}, with each feature scaled by {scale}",
        "Capacity": "at most {rule_list_at_most:,} for lists of this size; at least {model_at_least:,} for "
        "the general model".format_map(result["capacity"]),
        "Held out": held,
        "Saved": out,
    }
    recognizer.save(out)
    emit(result, "\n".join(f"{name:<14}{text}" for name, text in lines.items() if text), as_json)


def _rows_in_words(rows: list[int]) -> str:
    listed = ", ".join(str(row + 1) for row in rows[:_MOST_ROWS_LISTED])
    rest = ", ... (--json gives all)" if len(rows) > _MOST_ROWS_LISTED else ""
    return f"{len(rows):,} rows, counting the first row of data as 1: {listed}{rest}"


def fit_summary(
    model: "Classifier", table: "Table", holdout: float | None
) -> tuple[dict[str, Any], list[str]]:
    """How a companion classifier does on its table: as data, and in lines."""
    held = None if holdout is None else model.held_out_accuracy(table.states, table.actions, holdout)
    errors, law = model.errors(table.states, table.actions), model.describe()
    lines = law if len(law) > 1 else []  # A lone line only gives the size.
    lines.append(
        f"{model.size}; {errors:,} errors on {len(table.states):,} rows of {', '.join(table.feature_names)}."
    )
    if table.left_out:
        lines.append(f"Left out: {', '.join(table.left_out)}.")
    if table.passed_over:
        lines.append(f"Passed over: {'; '.join(table.passed_over)}.")
    if held:
        lines.append(f"Held out: {held}.")
    guide = _chance_terms(model, table, errors)
    if guide is not None and guide >= 1:
        lines.append(
            f"As a guide, so close a fit with under {guide:.0f} coefficients is unlikely to be chance."
        )
    result = described(model) | {"rows": len(table.states), "left_out": table.left_out, "errors": errors}
    result["passed_over"] = table.passed_over
    return result | {"held_out": held and asdict(held), "chance_terms": guide}, lines


def show_fitted(model: "Classifier", table: "Table", holdout: float | None, out: Path, as_json: bool) -> None:
    result, lines = fit_summary(model, table, holdout)
    model.save(out)
    emit(result | {"out": str(out)}, "\n".join([*lines, f"Saved to {out}."]), as_json)


def log_evidence(recognizer: "Recognizer", log: "Table") -> tuple[dict[str, Any], str]:
    """How rules stand to the log that they were made from: as data, and in words."""
    errors = recognizer.errors(log.states, log.actions)
    data = {"rows": len(log.states), "errors": errors, "overruled": recognizer.overruled}
    text = "{errors:,} errors on the log's {rows:,} rows; {overruled:,} rows were overruled by a majority.".format_map(
        data
    )
    if log.passed_over:
        text += f" Passed over: {'; '.join(log.passed_over)}."
    return data | {"passed_over": log.passed_over}, text


def described(model: "Classifier") -> dict[str, Any]:
    return {"kind": model.kind, "features": model.feature_names, "size": model.size, "law": model.describe()}


def _chance_terms(model: "Classifier", table: "Table", errors: int) -> float | None:
    import numpy as np

    from steadyhold_recognizer.methods.templates import chance_terms

    if model.kind not in ("template", "zhegalkin"):
        return None
    states = len(np.unique(table.states, axis=0))
    return max(chance_terms(states, errors), 0.0) if errors <= states - 2 else None
