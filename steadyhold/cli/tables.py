"""The commands that turn a table into rules, and use the rules: fit, predict, rules, explain and export."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadyhold.cli.app import AsJson, Seed, app
from steadyhold.cli.console import emit, tell
from steadyhold.cli.fitted import (
    Method,
    MethodSettings,
    described,
    fit_and_show_rules,
    show_fitted,
    signal_formulas,
    signal_texts,
    unfitted,
)
from steadyhold.cli.options import check_output
from steadyhold_core.errors import InputError

if TYPE_CHECKING:
    from steadyhold_recognizer.rules.rule_list import Recognizer

TableFile = Annotated[
    Path, typer.Argument(metavar="TABLE", help="CSV, TSV, dtControl CSV or SCOTS .scs; may be gzipped.")
]
ControllerFile = Annotated[Path, typer.Argument(metavar="FILE.json", help="A controller from fit or synth.")]
Encoding = Annotated[
    str | None, typer.Option(help="The table's encoding, if not Unicode: cp1251, cp1252, ...")
]
DecimalMark = Annotated[str | None, typer.Option(help="The decimal mark, where the numbers do not show it.")]


@app.command()
def fit(
    table: TableFile,
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="Where to save the controller.")],
    features: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,...", help="The state's columns. Default: all but the action and a clock."),
    ] = None,
    action: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The action's column, or several. Default: 'action', or the last."),
    ] = None,
    method: Method = "rule-list",
    settings: MethodSettings = None,
    margin: Annotated[float, typer.Option(help="Size of the guard cubes, from 0 to below 1.")] = 0.1,
    signal: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=EXPRESSION", help="A signal that rules may test. Default: learn linear ones."
        ),
    ] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Fit one list on all the features, with whole guard cubes.")
    ] = False,
    set_aside: Annotated[
        float, typer.Option(metavar="SHARE", help="Set aside up to this share of the rows, if they stray.")
    ] = 0.0,
    holdout: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            metavar="SHARE",
            help="Measure accuracy on this share of the states. For a log: 0.2.",
        ),
    ] = None,
    encoding: Encoding = None,
    decimal: DecimalMark = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn rules from a table of states and actions. Where rows disagree, the majority wins."""
    from steadyhold_recognizer.rules.rule_list import Recognizer
    from steadyhold_recognizer.tables import read_table

    check_output(out, table)
    recognizer = unfitted(method, settings, margin=margin, seed=seed)
    signals = signal_texts(signal or (), plain)
    if not isinstance(recognizer, Recognizer) and (signals is not None or set_aside):
        raise InputError(
            f"--signal, --plain and --set-aside are for a rule list, and the method is {method}."
        )
    data = read_table(table, features=features, action=action, encoding=encoding, decimal=decimal)
    if data.doubt:
        raise InputError(f"{table}: {data.doubt}")
    if isinstance(recognizer, Recognizer):
        fit_and_show_rules(recognizer, data, signals, set_aside, holdout, out, as_json)
    else:
        recognizer.fit(data.states, data.actions, feature_names=data.feature_names)
        show_fitted(recognizer, data, holdout or None, out, as_json)


@app.command()
def predict(
    controller: ControllerFile,
    table: TableFile,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the states and their actions here instead.")
    ] = None,
    encoding: Encoding = None,
    decimal: DecimalMark = None,
    as_json: AsJson = False,
) -> None:
    """Print the action for each row of a table, one a line."""
    from steadyhold_recognizer.storage import load
    from steadyhold_recognizer.tables import read_states, write_table

    if out is not None:
        check_output(out, controller, table)
    recognizer = load(controller)
    names, (least, most) = recognizer.feature_names, recognizer.range
    data = read_states(table, names, encoding=encoding, decimal=decimal)
    states = data.states
    if data.passed_over:
        tell(f"Passed over: {'; '.join(data.passed_over)}.")
    actions = recognizer.predict(states).tolist()
    outside = int(((states < least) | (states > most)).any(axis=1).sum())
    if outside:
        tell(f"{outside:,} of {len(states):,} states lie outside the range of the precedents.")
    result = {"rows": len(states), "outside_range": outside}
    if out is None:
        emit(result | {"actions": actions}, "\n".join(map(str, actions)), as_json)
    else:
        rows = ([*state.tolist(), action] for state, action in zip(states, actions, strict=True))
        write_table(out, [*names, "decision" if "action" in names else "action"], rows)
        emit(result | {"out": str(out)}, f"Wrote {len(states):,} rows to {out}", as_json)


@app.command()
def rules(controller: ControllerFile, as_json: AsJson = False) -> None:
    """Print a controller's rules. The first that matches decides. A template is printed as its formula."""
    from steadyhold_recognizer.storage import load

    recognizer = load(controller)
    if not hasattr(recognizer, "rules"):
        emit(described(recognizer), str(recognizer), as_json)
        return
    result = {
        "features": recognizer.feature_names,
        "signals": signal_formulas(recognizer),
        "faces": recognizer.face_count,
        "fired": recognizer.fired,
        "correctness": recognizer.correctness,
        "rules": [
            {key: value for key, value in asdict(rule).items() if rule.input or key != "input"}
            for rule in recognizer.rules
        ],
    }
    emit(result, f"{recognizer}\n{recognizer.correctness}", as_json)


# A negative value looks like an option.
@app.command(context_settings={"ignore_unknown_options": True})
def explain(
    controller: ControllerFile,
    state: Annotated[
        list[str], typer.Argument(metavar="VALUE...", help="A value for each feature, in order.")
    ],
    as_json: AsJson = False,
) -> None:
    """Say why one state gets its action."""
    from steadyhold_recognizer.tables.cells import read_number

    recognizer = _load_rules(controller)
    values = " ".join(state).replace(",", " ").split()
    names = recognizer.feature_names
    advice = f"Give a number such as -1.5 for each of {', '.join(names)}."
    if len(values) != len(names):
        raise InputError(f"The state has {len(values)} value(s): {' '.join(values)}. {advice}")
    try:
        numbers = [read_number(value, ".") for value in values]
    except InputError as error:
        raise InputError(f"The state is {' '.join(values)}. {advice}") from error
    found = recognizer.explain(numbers)
    result = {
        "action": found.action,
        "rule": found.rule,
        "faces": found.faces,
        "rules": list(found.fired),
        "signals": found.signals,
        "radius": found.radius,
        "in_range": found.in_range,
        "precedents": len(found.precedents),
        "nearest_precedents": found.states[:10],
    }
    emit(result, str(found), as_json)


@app.command()
def export(
    controller: ControllerFile,
    out: Annotated[Path, typer.Option(metavar="FILE.c", help="Where to write the C source.")],
    prefix: Annotated[str, typer.Option(help="The start of every C name.")] = "steadyhold",
    number: Annotated[
        str, typer.Option(metavar="double|float|int32|int16", help="What the C computes in.")
    ] = "double",
    as_json: AsJson = False,
) -> None:
    """Write a controller as C99 with no dependencies, and beside it a header and a self-test."""
    import shlex

    from steadyhold.export.c_source import write_c

    check_output(out, controller)
    recognizer = _load_rules(controller)
    files = write_c(recognizer, out, prefix=prefix, number=number)
    result = {
        "out": str(out),
        "files": list(map(str, files)),
        "number": number,
        "function": f"{prefix}_decide" if recognizer.estimator_document is None else f"{prefix}_step",
        "features": recognizer.feature_names,
        "actions": recognizer.labels,
        "rules": len(recognizer.rules),
        "faces": recognizer.face_count,
    }
    lines = ["Wrote {function} to {out}: {rules:,} rules, {faces:,} faces, in {number}".format_map(result)]
    lines += [f"Wrote {file}" for file in files[1:]]
    if (test := files[0].with_name(f"{files[0].stem}_test.c")) in files:
        build = ["cc", f"-D{prefix.upper()}_MAIN", str(files[0]), str(test), "-lm", "-o", "self_test"]
        lines.append(f"This exits with 0 if the self-test passes:\n  {shlex.join(build)} && ./self_test")
    emit(result, "\n".join(lines), as_json)


def _load_rules(path: Path) -> "Recognizer":
    from steadyhold_recognizer.rules.rule_list import Recognizer
    from steadyhold_recognizer.storage import load

    loaded = load(path)
    if not isinstance(loaded, Recognizer):
        raise InputError(
            f"{path}: this controller is not a rule list. `steadyhold fit` and `synth` write one."
        )
    return loaded
