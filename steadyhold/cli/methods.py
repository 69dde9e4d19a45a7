"""The companion methods' commands: tune, corrections and alarm."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import steadyhold as sh
from steadyhold.cli.app import AsJson, Seed, app
from steadyhold.cli.console import FAILED, emit
from steadyhold.cli.options import (
    ControllerName,
    ScenarioName,
    Settings,
    check_output,
    check_outputs,
    open_scenario,
)

Out = Annotated[Path | None, typer.Option(metavar="FILE.json", help="Save the controller here.")]


@app.command()
def tune(
    name: ScenarioName,
    controller: ControllerName = None,
    out: Out = None,
    fuel_limit: Annotated[
        float | None, typer.Option(help="The most that a run's mean impulse may be.")
    ] = None,
    steps: Annotated[int, typer.Option(help="Steps of the search, each a pair of episodes.")] = 600,
    runs: Annotated[int | None, typer.Option(help="Runs in each episode; by default 32.")] = None,
    seed: Seed = 0,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Improve a controller's parameters from noisy paired episodes. Exits 1 if the fuel limit is not met."""
    scenario = open_scenario(name, settings)
    check_output(out, controller, scenario=scenario)
    tuned = sh.tune(scenario, controller, fuel_limit=fuel_limit, steps=steps, runs=runs, seed=seed)
    scores = {"before": asdict(tuned.before), "after": asdict(tuned.after)}
    lines = [
        f"Tuned {tuned.parameter_count:,} parameters."
        if tuned.improved
        else "Found nothing better; it is unchanged.",
        f"On {tuned.after.runs:,} fresh runs:",
        f"  {'':<8}{'held':>8}{'cost':>12}{'impulse':>12}",
        *(
            "  {:<8}{held:>8,}{cost:>12.5g}{impulse:>12.5g}".format(when, **score)
            for when, score in scores.items()
        ),
        *(f"{parameter} = {value:g}" for parameter, value in (tuned.parameters or {}).items()),
    ]
    if fuel_limit is not None:
        lines.append(f"The fuel limit of {fuel_limit:g} is {'met' if tuned.within_limit else 'NOT met'}.")
    data = vars(tuned) | scores | {"within_limit": tuned.within_limit}
    _save_and_emit(data.pop("controller"), out, data, lines, as_json)
    if not tuned.within_limit:
        sys.exit(FAILED)


@app.command()
def corrections(
    file: Annotated[Path, typer.Argument(metavar="RUN", help="A recorded run.")],
    out: Out = None,
    table: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Save the corrections here.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the corrections that an operator made in a run, and save them or the corrected controller."""
    check_outputs({"--out": out, "--table": table}, file)
    run = sh.load_run(file)
    found, model = sh.corrections(run), sh.corrected(run) if out else None
    rows = [
        [*state, action] for state, action in zip(found.states.tolist(), found.actions.tolist(), strict=True)
    ]
    lines = [f"{len(rows):,} correction(s)"]
    lines += [f"  ({', '.join(f'{value:.6g}' for value in row[:-1])})  {row[-1]}" for row in rows]
    if table:
        sh.write_table(table, [*found.feature_names, "action"], rows)
        lines.append(f"Wrote them to {table}.")
    data = {"features": found.feature_names, "states": found.states, "actions": found.actions}
    _save_and_emit(model, out, data, lines, as_json)


@app.command()
def alarm(
    name: ScenarioName,
    out: Out = None,
    windows: Annotated[int, typer.Option(help="Fresh windows of each kind to count errors over.")] = 10_000,
    seed: Seed = 0,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Set a scenario's fault alarm, and count its errors. Exits 1 if they exceed its bound by 3 standard errors."""
    scenario = open_scenario(name, settings)
    check_output(out, scenario=scenario)
    made = sh.fault_alarm(scenario)
    found = sh.alarm_errors(scenario, windows, seed, made)
    counted, met = list(map(asdict, found)), all(each.meets(made.bound) for each in found)
    counts = (
        "Loss {loss:g}: {false_alarms:,} false alarms in {healthy_windows:,} windows, {misses:,} misses in "
        "{faulty_windows:,}; error {error:.2g} ± {standard_error:.1g}"
    )
    lines = [str(made), *map(counts.format_map, counted), f"The bound is {'met' if met else 'NOT met'}."]
    data = {
        "actuator": made.actuator,
        "threshold": made.threshold,
        "bound": made.bound,
        "game": asdict(made.game),
    }
    _save_and_emit(made, out, data | {"counted": counted, "met": met}, lines, as_json)
    if not met:
        sys.exit(FAILED)


def _save_and_emit(
    model: Any, out: Path | None, data: dict[str, Any], lines: list[str], as_json: bool
) -> None:
    if out:
        model.save(out)
    emit(
        data | {"file": str(out) if out else None},
        "\n".join([*lines, f"Saved to {out}."] if out else lines),
        as_json,
    )
