"""The commands that open the window: view, and bare `steadyhold`."""

import os
import re
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadyhold.cli.app import Seed, app
from steadyhold.cli.console import FAILED, say, tell
from steadyhold.cli.options import ControllerName, RunIndex, Settings, check_output, open_scenario
from steadyhold.display import has_display
from steadyhold_core.errors import InputError

if TYPE_CHECKING:
    from steadyhold.window.simulation import Simulation

DEFAULT_SCENARIO = "spinner"
_REPORT_MARK = re.compile(rb"<title>[^<]*: control performance</title>")
_LARGEST_PICTURE = (7680, 4320)
_STEPS_BETWEEN_REPORTS = 20_000


@app.callback(invoke_without_command=True)
def steadyhold(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Synthesize a short list of control rules for a plant, simulate it, prove it and export it as C.

    With no command, this opens the window on the spinner; with no display, it writes a report instead.
    """
    if version:
        from importlib import metadata

        say(f"steadyhold {metadata.version('steadyhold')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        view() if has_display() else _report_instead()


@app.command()
def view(
    source: Annotated[
        str, typer.Argument(metavar="[SCENARIO|RUN]", help="A scenario to simulate, or a recorded run.")
    ] = DEFAULT_SCENARIO,
    controller: ControllerName = None,
    ghost: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Simulate this controller too, on the same noise.")
    ] = None,
    seed: Seed = 0,
    index: RunIndex = 0,
    settings: Settings = None,
    screenshot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Write a picture, and open no window.")
    ] = None,
    prove: Annotated[
        bool, typer.Option("--prove", help="Wait for the proof, so that the picture has the invariant set.")
    ] = False,
    at: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Show this moment. A picture's default is the settling time."),
    ] = None,
    size: Annotated[str, typer.Option(metavar="WxH", help="The picture's size in pixels.")] = "1280x800",
) -> None:
    """Open the window on a scenario or a recorded run."""
    from steadyhold.runs.loading import load_run
    from steadyhold.runs.prechecks import MOST_RECORDED_STEPS
    from steadyhold.window import film
    from steadyhold.window import main_loop as window
    from steadyhold.window.session import launch
    from steadyhold.window.simulation import Recording, ready_controller
    from steadyhold_controllers.synthesis.warming import start_compiling_aside
    from steadyhold_core.archives import is_archive

    run = load_run(source) if is_archive(source) else None
    if run and (controller or ghost or seed or index or settings):
        raise InputError(
            f"{source} is a recorded run, which is shown as it was recorded. "
            "--controller, --ghost, --seed, --run and --set are for a scenario."
        )
    scenario = run.scenario if run else open_scenario(source, settings)
    end = run.steps * scenario.dt if run else MOST_RECORDED_STEPS * scenario.dt
    if at is not None and not 0 <= at <= end:
        raise InputError(f"--at {at:g} is outside the run. Give seconds from 0 to {end:g}.")
    moment = at if at is not None else min(scenario.region.settle, scenario.duration) if screenshot else 0.0

    def prepare() -> "Simulation":
        if run:
            return _advanced_to(Recording(run), moment)
        simulation = launch(scenario, controller, seed, index)
        simulation.set_ghost(ready_controller(scenario, ghost) if ghost else None)
        return _advanced_to(simulation, moment)

    def uncontrolled() -> "Simulation":
        return launch(scenario, "none", seed, index)

    if not run and (controller or scenario.spec.controller) == "avo":
        start_compiling_aside()
    if screenshot is None:
        window.show(scenario, prepare, at is not None, None if run or at is not None else uncontrolled)
        return
    if screenshot.suffix.lower() != ".png":
        raise InputError(f"{screenshot}: a screenshot is a PNG file. Give a name that ends in .png.")
    check_output(screenshot, source, controller, ghost, scenario=scenario)
    pixels = _pixels(size, window.SMALLEST)
    simulation = prepare()
    film.screenshot(simulation, screenshot, pixels, prove)
    if simulation.failure:
        raise InputError(simulation.failure)
    say(f"Wrote {screenshot}, at {simulation.step * scenario.dt:g} s.")


def _advanced_to(simulation: "Simulation", seconds: float) -> "Simulation":
    from steadyhold_core.progress import task
    from steadyhold_sim.world import step_at

    last = step_at(seconds, simulation.scenario.dt)
    simulation.advance(min(last, _STEPS_BETWEEN_REPORTS))
    if simulation.step < last and not simulation.has_ended:
        with task("Simulating") as report:
            while simulation.step < last and not simulation.has_ended:
                simulation.advance(min(last - simulation.step, _STEPS_BETWEEN_REPORTS))
                report(simulation.step / last)
    return simulation


def _pixels(size: str, smallest: tuple[int, int]) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", size.strip().lower())
    width, height = map(int, found.groups()) if found else (0, 0)
    if not (smallest[0] <= width <= _LARGEST_PICTURE[0] and smallest[1] <= height <= _LARGEST_PICTURE[1]):
        raise InputError(
            "--size {}: give one from {}x{} to {}x{}.".format(size, *smallest, *_LARGEST_PICTURE)
        )
    return width, height


def _report_instead() -> None:
    from steadyhold.report import write_report

    names = (Path(f"steadyhold-report{f'-{number}' if number > 1 else ''}.html") for number in count(1))
    out = next(filter(_may_replace, names))
    tell(f"There is no display, so {DEFAULT_SCENARIO} is simulated for a report instead.")
    report = write_report(DEFAULT_SCENARIO, out)
    say(f"{report}\nWrote {out}. Open it in a browser.")
    if not report.passed:
        raise typer.Exit(FAILED)


def _may_replace(path: Path) -> bool:
    """Nobody named this file, so only an earlier report may give way to it."""
    try:
        with path.open("rb") as file:
            return _REPORT_MARK.search(file.read(4096)) is not None
    except OSError:
        return not os.path.lexists(path)  # In a folder that cannot be entered, writing then says why.
