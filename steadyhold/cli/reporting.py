"""The `report` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import steadyhold as sh
from steadyhold.cli.app import AsJson, app
from steadyhold.cli.console import FAILED, emit
from steadyhold.cli.options import CodeFiles, ControllerName, Settings, check_output, open_scenario
from steadyhold_core.errors import InputError


@app.command()
def report(
    name: Annotated[
        str,
        typer.Argument(metavar="SCENARIO|RUN|CAMPAIGN", help="A scenario, or a file that --out recorded."),
    ],
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A .html, .json or .csv; may be repeated. [default: NAME-report.html]"
        ),
    ] = None,
    controller: ControllerName = None,
    seed: Annotated[int | None, typer.Option(help="Seed of the runs. [default: 0]")] = None,
    settings: Settings = None,
    runs: Annotated[
        int | None, typer.Option(help="Runs in the Monte Carlo campaign. [default: up to 300]")
    ] = None,
    index: Annotated[int | None, typer.Option("--run", help="Which run to draw.")] = None,
    paired_runs: Annotated[
        int | None, typer.Option(help="Runs for each baseline and sweep setting. [default: up to 100]")
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="A baseline, in place of the usual ones; may be repeated."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES", help="Vary a key, as in plant.sink=0,0.01 or sensors.uniform=x1,x10."
        ),
    ] = None,
    window: Annotated[
        float | None, typer.Option(help="Seconds over which the mean pointing error is taken.")
    ] = None,
    probability: Annotated[
        float, typer.Option(help="The probability of the error bounds and percentiles.")
    ] = 0.95,
    section: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Write only the verdict and this section; may be repeated."),
    ] = None,
    plots: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write each plot here too.")] = None,
    plot_format: Annotated[str, typer.Option(metavar="png|svg", help="The format of those plots.")] = "png",
    code: CodeFiles = None,
    as_json: AsJson = False,
) -> None:
    """Write a control-performance report. Exits 1 unless its verdict is a pass."""
    from steadyhold.report.study import open_source
    from steadyhold.report.sweeps import parse_sweep

    source = open_source(name)
    if settings and not isinstance(source, sh.Scenario):
        raise InputError(
            f"{name} is already recorded, so --set cannot change it. Use --sweep, or report on the scenario."
        )
    source = open_scenario(name, settings) if settings else source
    scenario = source if isinstance(source, sh.Scenario) else source.scenario
    paths = out or [Path(f"{Path(name).stem}-report.html")]
    pictures = [path for path in plots.glob("*") if path.suffix == f".{plot_format}"] if plots else []
    for path in (*paths, *pictures):
        check_output(path, name, controller, *compare or (), *code or (), scenario=scenario)
    written = sh.write_report(
        source,
        paths,
        plots=plots,
        plot_format=plot_format,
        sections=section or None,
        controller=controller,
        seed=seed,
        run=index,
        runs=runs,
        paired_runs=paired_runs,
        compare=compare or None,
        sweeps=dict(map(parse_sweep, sweep)) if sweep else None,
        window=window,
        probability=probability,
        code=code,
    )
    files = ", ".join(map(str, [*paths, *filter(None, [plots])]))
    emit(written.data, f"{written}\nWrote {files}.", as_json)
    if not written.passed:
        sys.exit(FAILED)
