"""What a report is about, and the runs that its sections share. Each is simulated once, when first asked for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from steadyhold.design import teaching
from steadyhold.design.catalog import CONTROLLERS, controller_for
from steadyhold.design.synthesize import checked_seed
from steadyhold.report.recorded_runs import RecordedRuns
from steadyhold.runs.campaigns import MOST_RUNS, Campaign, campaign
from steadyhold.runs.loading import load_run_or_campaign
from steadyhold.runs.prechecks import check_recordable
from steadyhold.runs.replay import revive
from steadyhold.runs.results import ControllerRecord
from steadyhold.runs.run import Run, simulate
from steadyhold.runs.workers import Job
from steadyhold.summaries import run_command
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.archives import is_archive
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import PathLike, user_path
from steadyhold_core.progress import task
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_scenarios.user_code import split_reference

Source = Scenario | Run | Campaign | PathLike

LISTED_SCENARIO = "as-flown.toml"
"""What commands call the listed scenario, where its overrides are too long to repeat in each."""
_LONGEST_OVERRIDES = 300

USUAL_RUNS = 300
_FEWEST_RUNS = 5
_MOST_RECORDED_RUNS = 1000
_MOST_RECORDED_NUMBERS = 12_000_000
_COPIES_OF_A_RUN = 4  # The run that is drawn, the campaign's first, and the errors of each.
# How many steps one job may take where the user gave no count. Counted, not timed, so that a report repeats.
_STEPS_QUICK, _STEPS_SLOW, _STEPS_IN_PYTHON = 20_000_000, 400_000, 24_000
_OUTCOMES_COMPILED, _OUTCOMES_IN_PYTHON = 100_000_000, 300_000


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of the `report` command, whose help describes each. None leaves the choice to the report."""

    controller: Any = None
    seed: int | None = None
    run: int | None = None
    runs: int | None = None
    paired_runs: int | None = None
    compare: Sequence[Any] | None = None
    sweeps: Mapping[str, Sequence[Any] | None] | None = None
    window: float | None = None
    probability: float = 0.95
    code: Sequence[PathLike] | None = None

    def __post_init__(self) -> None:
        for name in ("compare", "code"):
            if not isinstance(given := getattr(self, name), list | tuple | None):
                object.__setattr__(self, name, [given])
        for name in ("runs", "paired_runs"):
            count = getattr(self, name)
            if count is not None and not (isinstance(count, Integral) and 1 <= int(count) <= MOST_RUNS):
                raise InputError(f"{name} = {count!r}. Give a whole number from 1 to {MOST_RUNS:,}.")
        if not (isinstance(self.probability, Real) and 0 < self.probability <= 1):
            raise InputError(f"probability = {self.probability!r}. Give a share up to 1, such as 0.95.")
        if self.window is not None and not (isinstance(self.window, Real) and 0 < self.window < 1e150):
            raise InputError(f"window = {self.window!r}. Give a positive number of seconds.")
        if not isinstance(self.sweeps, Mapping | None):
            raise InputError(
                f"sweeps = {self.sweeps!r}. Give values by key, as in {{'plant.sink': [0, 0.01]}}."
            )
        if self.run is not None:
            checked_seed(self.run, "run")
        named = (os.fspath(rival) for rival in self.compare or () if isinstance(rival, str | os.PathLike))
        for name in named:
            if name not in CONTROLLERS and not user_path(split_reference(name)[0]).is_file():
                raise InputError(
                    f"{name}: no such controller or file to compare with. {suggest(name, CONTROLLERS)}"
                )


def open_source(source: Source) -> Scenario | Run | Campaign:
    if isinstance(source, Scenario | Run | Campaign):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} cannot be reported on. Give a scenario, run or campaign."
        )
    return load_run_or_campaign(source) if is_archive(source) else load_scenario(source)


def judged_from(scenario: Scenario) -> float:
    """Where the errors are taken from. A run that ends before `region.settle` has only its last state for them."""
    return min(scenario.region.settle, scenario.duration)


class Study:
    """`scenario` and `controller` are as the report names them, with no absolute path; `job` is what runs.

    That is None for a record that cannot be simulated again, and `why_not_repeatable` then says why.
    """

    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options = open_source(source), options
        self.why_not_repeatable = ""
        if isinstance(self.source, Scenario):
            self._given, self.seed = self.source, checked_seed(options.seed or 0)
        else:
            self._given, self.seed = self.source.scenario, self.source.seed
        self._check_options()
        self.scenario = self._given.shareable()  # This may load the plant.

    @cached_property
    def job(self) -> Job | None:
        source, options = self.source, self.options
        if isinstance(source, Scenario):
            controller = controller_for(source, options.controller)
            if controller.name in CONTROLLERS and not isinstance(options.controller, str | Controller | None):
                controller.name = f"own {controller.name}"  # It is not the shipped one.
            return Job(source, controller, self.seed)
        try:
            scenario, controller = revive(source, options.code or (), options.controller)
        except InputError as error:
            if options.code or options.controller is not None:
                raise
            self.why_not_repeatable = self._what_is_missing() or str(error)
            return None
        return Job(scenario, controller, self.seed)

    @cached_property
    def controller(self) -> ControllerRecord:
        if not isinstance(self.source, Scenario):
            return self.source.controller.shareable()
        assert self.job
        return ControllerRecord.of(self.job.controller).shareable()

    @cached_property
    def subject(self) -> Controller:
        """The controller, to be read. It can run only if there is a `job`."""
        return self.job.controller if self.job else self.controller.bound(self.scenario)

    @property
    def judged(self) -> Run | Campaign:
        """What the verdict is on."""
        judged = self.source if isinstance(self.source, Run) else self.campaign
        assert judged
        return judged

    @cached_property
    def run(self) -> Run | None:
        """The run that is drawn: the one given or asked for, else a campaign's worst, else run 0."""
        if isinstance(self.source, Run):
            return self.source
        if self.job is None:
            return None
        index = self.options.run
        if index is None:
            index = int(self.source.worst(1)[0]) if isinstance(self.source, Campaign) else 0
        return self.simulate_one(index)

    def simulate_one(self, index: int, start: Floats | None = None) -> Run:
        assert self.job
        return simulate(self.job.scenario, self.job.controller.afresh(), self.seed, run=index, start=start)

    @cached_property
    def runs(self) -> int:
        if isinstance(self.source, Campaign):
            return self.source.runs
        return self.options.runs or self.affordable(USUAL_RUNS)

    @cached_property
    def campaign(self) -> Campaign | None:
        if isinstance(self.source, Campaign):
            return self.source
        if self.job is None:
            return None
        if self.records and len(self.records) == self.runs:
            return Campaign(self.scenario, self.controller, self.seed, self.records.metrics)
        return campaign(self.job.scenario, self.job.controller, self.runs, self.seed)

    @cached_property
    def records(self) -> RecordedRuns | None:
        """The campaign's first runs, step by step: as many as fit in memory."""
        if self.job is None:
            return None
        scenario = self.scenario
        numbers = scenario.steps * (3 * len(scenario.feature_names) + len(scenario.input_names))
        runs = min(self.runs, _MOST_RECORDED_RUNS, max(_MOST_RECORDED_NUMBERS // numbers, 1))
        if isinstance(self.source, Campaign):
            runs = min(runs, self.affordable(_MOST_RECORDED_RUNS))
        with task(f"Recording {runs:,} runs") as report:
            return RecordedRuns.record(self.job, runs, report)

    @cached_property
    def drawn(self) -> RecordedRuns | None:
        """`run`, as a batch of one."""
        return RecordedRuns.of(self.run) if self.run else None

    def affordable(self, wanted: int, jobs: int = 1) -> int:
        """How many of `wanted` runs to simulate for each of `jobs` jobs: fewer if they are long or slow."""
        assert self.job
        controller, world = self.job.controller, self.job.scenario.world
        if controller.runs_alone:
            steps = _STEPS_IN_PYTHON
        elif controller.is_quick and controller.policy.is_compiled:
            steps = _STEPS_QUICK
        else:  # Compiled or not, other classifiers can take a hundred times as long to decide.
            steps = _STEPS_SLOW
        return min(wanted, max(Budget.of(world).steps(steps) // (self.scenario.steps * jobs), _FEWEST_RUNS))

    def teacher_decisions(self) -> int:
        """How many states the teacher can be asked about in good time: it tries every action, some steps deep."""
        assert self.job
        scenario = self.job.scenario
        outcomes = _OUTCOMES_COMPILED if Budget.of(scenario.world).is_full else _OUTCOMES_IN_PYTHON
        return int(outcomes // len(scenario.actions) ** self.teacher.horizon)

    @cached_property
    def teacher(self) -> Teacher:
        assert self.job
        return teaching.teacher(self.job.scenario)

    @cached_property
    def replayed(self) -> Scenario:
        """The scenario as commands name it. A run saved from the window may have thousands of events."""
        if len(str(self.scenario.overrides)) <= _LONGEST_OVERRIDES:
            return self.scenario
        return Scenario(self.scenario.document, LISTED_SCENARIO, None)

    def replay_command(self, index: int) -> str:
        """What simulates one run again: a command, or Python where the controller was an object."""
        scenario, name = self.replayed, self.controller.name
        if name in CONTROLLERS or Path(name).suffix:
            return run_command(scenario, name, self.seed, index)
        overrides = f", {scenario.overrides!r}" if scenario.overrides else ""
        loaded = f"sh.scenario({scenario.source!r}{overrides})"
        return f"sh.simulate({loaded}, controller, seed={self.seed}, run={index})"

    def without_folders(self, text: str) -> str:
        """`text`, with the name alone of each file that the report draws on."""
        given, options = self._given, self.options
        spec = given.spec
        named: list[Any] = [given.source, spec.plant.model, spec.controller, spec.synthesis.table]
        named += [options.controller, *(options.compare or ()), *(options.code or ())]
        if not isinstance(self.source, Scenario):
            named.append(self.source.controller.name)
        files = [(given.folder or Path()) / user_path(name) for name in named if isinstance(name, str | Path)]
        files += [*given.files, *(user_path(name) for name in named if isinstance(name, str | Path))]
        folders = {str(path.parent) for file in files for path in (file.absolute(), file.resolve())}
        for folder in sorted(folders - {os.sep}, key=len, reverse=True):
            text = text.replace(folder + os.sep, "")
        return text

    def _check_options(self) -> None:
        source, options, scenario = self.source, self.options, self._given
        check_recordable(scenario, _COPIES_OF_A_RUN)
        judged = scenario.duration - judged_from(scenario)
        if options.window and not scenario.dt <= options.window <= judged:
            raise InputError(
                f"window = {options.window:g} s. Give from one step ({scenario.dt:g} s) to the time between "
                f"region.settle and the end ({judged:g} s)."
            )
        if isinstance(source, Scenario):
            return
        record = source.controller
        fixed = ["seed", "run" if isinstance(source, Run) else "runs"]
        if record.model is not None or record.sha256 or record.by_name:
            fixed.append("controller")
        for name in fixed:
            if getattr(options, name) is not None:
                raise InputError(
                    f"This {type(source).__name__.lower()} is already recorded, so its {name} cannot be chosen. "
                    "Leave that option out, or report on the scenario."
                )

    def _what_is_missing(self) -> str | None:
        scenario, record = self.scenario, self.controller
        files = [scenario.spec.plant.model] if scenario.built_in is None and scenario.code is None else []
        if record.sha256 is not None:
            files.append(record.name)
        if files:
            return (
                f"The record used {' and '.join(files)}, and opening a record never executes code. "
                "Name each file with --code to simulate it again."
            )
        if record.by_name or record.model is not None:
            return None
        return (
            f"The record used the Python object {record.name}, which it does not hold. "
            "Pass that object as controller= to simulate it again."
        )
