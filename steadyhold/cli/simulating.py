"""The commands that simulate with no window: run, replay and campaign."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import steadyhold as sh
from steadyhold.cli.app import AsJson, Seed, app
from steadyhold.cli.console import FAILED, emit, tell
from steadyhold.cli.options import (
    CodeFiles,
    ControllerName,
    RunIndex,
    ScenarioName,
    Settings,
    check_output,
    open_scenario,
)
from steadyhold_core.errors import InputError
from steadyhold_core.files import user_path


@app.command()
def run(
    scenarios: Annotated[
        list[str], typer.Argument(metavar="SCENARIO...", help="Names, files or folders of them.")
    ],
    controller: ControllerName = None,
    seed: Seed = 0,
    index: RunIndex = 0,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Record the run to this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Simulate one run of each scenario. Exits 1 unless each passes."""
    from steadyhold.summaries import run_data, run_text

    names = [name for given in scenarios for name in _expanded(given)]
    if out and len(names) > 1:
        raise InputError(f"--out records one run, and these are {len(names)} scenarios. Give one.")
    results, texts = [], []
    for scenario in [open_scenario(name, settings) for name in names]:
        check_output(out, controller, scenario=scenario)
        simulated = sh.simulate(scenario, controller, seed, run=index)
        if out:
            simulated.save(out)
        results.append(run_data(simulated))
        texts.append(run_text(simulated))
    failed = [result["scenario"] for result in results if not result["passed"]]
    if names == scenarios[:1]:
        emit(results[0], texts[0], as_json)
    else:
        total = f"{len(names) - len(failed)} of {len(names)} scenarios passed."
        for word, heading in (("FAIL", "Failed"), ("NOT JUDGED", "Not judged")):
            if some := [result["scenario"] for result in results if result["result"] == word]:
                total += f" {heading}: {', '.join(some)}."
        emit({"passed": not failed, "runs": results}, "\n\n".join([*texts, total]), as_json)
    if failed:
        sys.exit(FAILED)


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(metavar="RUN", help="A recorded run.")],
    check: Annotated[
        bool, typer.Option("--check", help="Simulate it again, and name the first step that differs.")
    ] = False,
    code: CodeFiles = None,
    video: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Render it as the window shows it, to a .gif or an .mp4."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a recorded run's summary and events.

    Exits 1 if the run did not pass. With --check, it exits 1 only if a new simulation really differs.
    """
    from steadyhold.summaries import run_data, run_text

    recorded = sh.load_run(file)
    check_output(video, file, *code or (), scenario=recorded.scenario)
    data, text, passed = run_data(recorded), run_text(recorded), recorded.passed
    if check:
        difference = recorded.check(code or ())
        passed = difference is None or difference.is_harmless
        data["check"] = {"same": difference is None, "difference": asdict(difference) if difference else None}
        text += f"\nCheck: {difference or f'all {recorded.steps:,} steps are the same, bit for bit'}."
    if video:
        from steadyhold.window.film import write_video

        write_video(recorded, video)
        data["video"], text = str(video), f"{text}\nWrote {video}."
    emit(data, text, as_json)
    if not passed:
        sys.exit(FAILED)


@app.command()
def campaign(
    name: ScenarioName,
    runs: Annotated[int, typer.Option(help="The number of runs.")] = 1000,
    controller: ControllerName = None,
    seed: Seed = 0,
    settings: Settings = None,
    workers: Annotated[
        int | None, typer.Option(help="Threads on this machine; by default one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Simulate on this Dask cluster.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Store it for `report`; a .csv name gets each run's metrics."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a Monte Carlo campaign over starts, noise and parameters. Exits 1 unless it passes.

    If it is interrupted, the same command resumes it.
    """
    from steadyhold.summaries import campaign_data, campaign_text

    scenario = open_scenario(name, settings)
    check_output(out, controller, scenario=scenario)
    simulated = sh.campaign(scenario, controller, runs, seed, workers, scheduler=scheduler)
    if simulated.resumed:
        tell(f"Resumed: {simulated.resumed:,} runs were already done.")
    data = campaign_data(simulated)
    emit(data, campaign_text(simulated, data), as_json)
    if out and out.suffix.lower() == ".csv":
        simulated.to_csv(out)
    elif out:
        simulated.save(out)
    if not simulated.passed:
        sys.exit(FAILED)


def _expanded(name: str) -> list[str]:
    """A folder's scenarios; or the name, if it stands for one."""
    from steadyhold_scenarios.loader import shipped_names

    folder = user_path(name)
    if not folder.is_dir():
        return [name]
    files = sorted(map(str, folder.glob("[!.]*.toml")))  # Hidden ones are editors' and scratch files.
    if not (files or name in shipped_names() or Path(f"{folder}.toml").is_file()):
        raise InputError(f"{name}: this folder has no .toml scenarios.")
    return files or [name]
