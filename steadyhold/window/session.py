"""The window's state, and everything that a key or a click can ask for. It draws nothing."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from steadyhold.design.catalog import CONTROLLERS
from steadyhold.map_axes import MapAxis, MapPlane, axes_of
from steadyhold.palette import action_styles
from steadyhold.window import interventions
from steadyhold.window.background_proof import Prover
from steadyhold.window.decisions import Rules
from steadyhold.window.interventions import FACTORS, Slider
from steadyhold.window.jobs import BackgroundJob
from steadyhold.window.manual_control import ManualControl
from steadyhold.window.simulation import LiveSimulation, Recording, Simulation, ready_controller
from steadyhold_controllers.controller import Controller
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, PlantError
from steadyhold_scenarios.events import describe
from steadyhold_scenarios.loader import SHIPPED, read_document, shipped_names, shipped_path
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_scenarios.schema import Event

# In seconds that the strip charts take to fill: what the eye can follow in real time, and else what it is given.
_FOLLOWED, _PLEASANT = (4.0, 120.0), (10.0, 30.0)
_STEPS_A_SECOND_RANGE = (0.5, 20_000)
_SECONDS_TO_SIMULATE_A_FRAME = 0.005
_LONGEST_FRAME = 0.25  # s. After a stall the run goes on from where it was, and does not leap.
_NOTICE_SECONDS = 6.0
_SECONDS_BEFORE_ANOTHER_RUN = 1.5


@dataclass
class Choice:
    label: str
    detail: str
    take: Callable[[], object]


@dataclass
class Menu:
    title: str
    choices: list[Choice]
    chosen: int = 0

    def move(self, rows: int) -> None:
        self.chosen = (self.chosen + rows) % len(self.choices)


@dataclass(frozen=True)
class Pick:
    """A state that the user asked about, in place of the present one."""

    state: Floats
    precedent: int | None = None


@dataclass
class View:
    """How one scenario is looked at. The state space shows the features `axes`, and the map the first two."""

    axes: list[int]
    signals: dict[int, int] = field(default_factory=dict)
    """The column of a signal that takes a feature's place on the map, by that place."""
    yaw: float = -0.6
    pitch: float = 0.42
    zoom: float = 1.0
    map_zoom: float = 1.0
    pick: Pick | None = None
    dragged: tuple[int, float] | None = None
    """A feature, and the target to which it is being dragged."""
    pages: dict[str, int] = field(default_factory=dict)

    @property
    def map_columns(self) -> list[int]:
        return [self.signals.get(place, feature) for place, feature in enumerate(self.axes[:2])]


def launch(scenario: Scenario, controller: Any = None, seed: int = 0, index: int = 0) -> LiveSimulation:
    return LiveSimulation(scenario, ready_controller(scenario, controller), seed, index)


def first_speed(simulation: Simulation) -> float:
    """Real time where the eye can follow that, or else the power of two at which it can."""
    seconds = simulation.span * simulation.scenario.dt
    if _FOLLOWED[0] <= seconds <= _FOLLOWED[1]:
        return 1.0
    return float(2.0 ** round(math.log2(seconds / np.clip(seconds, *_PLEASANT))))


class Session:
    simulation: Simulation
    view: View
    manual: ManualControl
    speed: float
    """Simulated seconds a second."""
    _owed: float
    """The part of a step that is due, but not yet simulated."""

    def __init__(self, simulation: Simulation, awaited: BackgroundJob[Simulation] | None = None) -> None:
        self.awaited = awaited
        """It prepares the run that was asked for. Until that is done, `simulation` shows the plant with no control."""
        self._last_moved = 0.0
        self.paused = self.showing_help = False
        self.between_steps = True
        """Whether the craft moves smoothly from step to step; a picture shows the step itself."""
        self.menu: Menu | None = None
        self.notice, self._notice_until = "", 0.0
        self.clock = 0.0
        """Seconds that the window has been open."""
        self.loading: tuple[BackgroundJob[Any], Callable[[Any], object]] | None = None
        self.saving: BackgroundJob[str] | None = None
        self.prover = Prover()
        self._first, self._decisions = simulation, simulation.decisions
        self._show(simulation)

    @property
    def live(self) -> LiveSimulation | None:
        return self.simulation if isinstance(self.simulation, LiveSimulation) else None

    @property
    def job(self) -> BackgroundJob[Any] | None:
        return self.saving or (self.loading[0] if self.loading else self.awaited)

    @property
    def blend(self) -> float:
        """How far the craft is drawn between its last two states."""
        return self._owed if self.between_steps and not (self.paused or self.simulation.has_ended) else 1.0

    def tick(self, seconds: float) -> None:
        """Let `seconds` pass on the wall. They decide only how many whole steps are simulated."""
        self.clock += seconds
        if self.clock > self._notice_until:
            self.notice = ""
        if self.awaited:
            self._await(self.awaited)
        with self.telling_errors():
            self._finish_jobs()
            self.steer()
            if not (self.paused or self.menu or self.showing_help):
                self._owed += min(seconds, _LONGEST_FRAME) * self.speed / self.simulation.scenario.dt
            steps, self._owed = divmod(self._owed, 1.0)
            self.simulation.advance(int(steps), _SECONDS_TO_SIMULATE_A_FRAME)
        if (
            self.simulation.decisions is not self._decisions
        ):  # A picked precedent belongs to the earlier rules.
            self._decisions, self.view.pick = self.simulation.decisions, None

    def say(self, notice: str) -> None:
        self.notice, self._notice_until = notice, self.clock + _NOTICE_SECONDS + len(notice) / 30

    @contextmanager
    def telling_errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, PlantError) as error:
            self.say(str(error))

    def steer(self) -> None:
        if self.live:
            self.manual.steer(self.live, self.paused)

    def toggle_pause(self) -> None:
        self.paused = not self.paused

    def toggle_help(self) -> None:
        self.showing_help, self.menu = not self.showing_help, None

    def dismiss(self) -> None:
        if self.menu or self.showing_help:
            self.menu, self.showing_help = None, False
        elif self.view.pick:
            self.view.pick = None
        elif self.loading:
            self.loading[0].abandon()
            self.loading = None
        else:
            self._stop_awaiting()

    def step(self, steps: int = 1) -> None:
        self.paused = True
        self.steer()
        self.simulation.advance(steps)

    def change_speed(self, factor: float) -> None:
        least, most = _STEPS_A_SECOND_RANGE
        if least <= self.speed * factor / self.simulation.scenario.dt <= most:
            self.speed *= factor

    def reset(self, later_runs: int = 0) -> None:
        """Start again: the same run of the seed or a later one, with the same ghost and the same hand in command."""
        self._owed, old = 0.0, self.simulation
        if isinstance(old, Recording):
            old.seek(0)
        elif isinstance(old, LiveSimulation):
            self._replace(LiveSimulation(old.scenario, old.controller, old.seed, old.index + later_runs))

    def kick(self, simulation: LiveSimulation) -> None:
        simulation.intervene(**interventions.kick(simulation.scenario, simulation.seed, simulation.step))

    def drop_target(self, simulation: LiveSimulation) -> None:
        """Move the target to where it was dragged, in tenths of a half-width or finer."""
        dragged, self.view.dragged, target = self.view.dragged, None, simulation.target
        if dragged:
            feature, value = dragged
            target[feature] = round(
                value, 1 - math.floor(math.log10(simulation.scenario.region.half_width[feature]))
            )
        if (target != simulation.target).any():
            simulation.intervene(kind="target", target=target.tolist())

    def slide(self, simulation: LiveSimulation, slider: Slider, notch: int) -> None:
        factor = FACTORS[min(max(notch, 0), len(FACTORS) - 1)]
        if slider.stated and not math.isclose(factor, slider.factor(simulation.in_force(slider.topic))):
            simulation.intervene(**slider.keys(factor))

    def notch(self, slider: Slider) -> int:
        return int(np.abs(np.array(FACTORS) - slider.factor(self.simulation.in_force(slider.topic))).argmin())

    def save(self, work: Callable[[], str]) -> None:
        if self.saving:
            raise InputError("The last save is still being written.")
        self.saving = BackgroundJob("Saving", work)

    def map_plane(self) -> MapPlane:
        """Signals go from the map when the rules no longer have them, or when they leave it no plane."""
        axes, half_width = self._map_axes(), self.simulation.controller.space.region.half_width
        if set(self.view.map_columns) <= set(axes):
            plane = MapPlane([axes[column] for column in self.view.map_columns], half_width)
            if not plane.is_flat:
                return plane
            self.say("Those two axes are the same quantity, so the map shows features again.")
        self.view.signals.clear()
        return self.map_plane()

    def choose_axis(self, place: int) -> None:
        view, features = self.view, len(self.simulation.scenario.feature_names)

        def put(column: int) -> None:
            if column >= features:
                view.signals[place] = column
                return
            view.signals.pop(place, None)
            if column in view.axes:
                view.axes[view.axes.index(column)] = view.axes[place]
            view.axes[place] = column

        offered = {
            column: axis for column, axis in self._map_axes().items() if column < features or place < 2
        }
        choices = [
            Choice(axis.name, "" if column < features else "a signal, on the map only", partial(put, column))
            for column, axis in offered.items()
        ]
        now = offered.get(view.signals.get(place, -1), offered[view.axes[place]])
        self._open(f"On the {('first', 'second', 'third')[place]} axis", choices, now.name)

    def _map_axes(self) -> dict[int, MapAxis]:
        decisions = self.simulation.decisions
        return axes_of(
            self.simulation.controller.space, decisions.bound if isinstance(decisions, Rules) else None
        )

    def choose_fault(self, simulation: LiveSimulation) -> None:
        choices = [
            Choice(describe(Event(time=0.0, **keys)), "", partial(self._on_live, keys))
            for keys in interventions.faults(simulation.scenario)
        ]
        self.menu = Menu("Inject a fault; it lasts until a reset", choices)

    def choose_scenario(self, simulation: LiveSimulation) -> None:
        def switch(source: Scenario | Path, controller: Any) -> None:
            self._stop_awaiting()
            self._load(
                "Preparing the scenario",
                lambda: launch(load_scenario(source), controller, simulation.seed),
                self._show,
            )

        first, name = self._first, simulation.controller_name
        # A controller that the user chose by name stays. Otherwise each scenario brings its own.
        is_chosen = name in CONTROLLERS and name != simulation.scenario.spec.controller and not self.awaited
        kept = name if is_chosen else None
        choices = [
            Choice(path.stem, read_document(path)["title"], partial(switch, path, kept))
            for path in map(shipped_path, shipped_names())
        ]
        own = first.scenario.folder != SHIPPED or first.scenario.overrides
        if own and isinstance(first, LiveSimulation):
            back = partial(switch, first.scenario, first.controller)
            choices.insert(0, Choice(first.scenario.name, "as first opened", back))
        self._open("Scenario", choices, simulation.scenario.name)

    def choose_controller(self, simulation: LiveSimulation) -> None:
        def switch(given: Any) -> None:
            self._stop_awaiting()
            work = partial(launch, simulation.scenario, given, simulation.seed, simulation.index)
            self._load("Preparing the controller", work, self._replace)

        self._open("Controller; the run starts again", self._controllers(switch), simulation.controller_name)

    def choose_ghost(self, simulation: LiveSimulation) -> None:
        def summon(given: Any) -> None:
            self._load(
                "Preparing the ghost", partial(ready_controller, simulation.scenario, given), self._set_ghost
            )

        choices = [Choice("no ghost", "", partial(self._set_ghost, None)), *self._controllers(summon)]
        current = simulation.ghost.controller.name if simulation.ghost else "deadband"
        self._open("Ghost: a second controller on the same noise", choices, current)

    def take(self, choice: Choice) -> None:
        self.menu = None
        choice.take()

    def _controllers(self, use: Callable[[Any], None]) -> list[Choice]:
        choices = [Choice(name, entry.summary, partial(use, name)) for name, entry in CONTROLLERS.items()]
        first = self._first
        own = first.scenario is self.simulation.scenario and first.controller_name not in CONTROLLERS
        if own and isinstance(first, LiveSimulation):
            choices.insert(
                0, Choice(first.controller_name, "as first opened", partial(use, first.controller))
            )
        return choices

    def _open(self, title: str, choices: list[Choice], current: str) -> None:
        labels = [choice.label for choice in choices]
        self.menu = Menu(title, choices, labels.index(current) if current in labels else 0)

    def _on_live(self, keys: dict[str, Any]) -> None:
        if self.live:
            self.live.intervene(**keys)

    def _set_ghost(self, controller: Controller | None) -> None:
        if self.live:
            self.live.set_ghost(controller)

    def _load(self, title: str, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        if self.loading:
            self.loading[0].abandon()
        self.loading = BackgroundJob(title, work), then

    def _await(self, job: BackgroundJob[Simulation]) -> None:
        """The job's error is raised, as it would have been had the window waited for it."""
        if job.is_done and not self.menu:
            self.awaited, self._first = None, job.result()
            assert isinstance(self._first, LiveSimulation)
            self._replace(self._first)
            self.say("The controller is ready, and the run starts again under it.")
        elif not self.simulation.has_ended or self.simulation.failure:
            self._last_moved = self.clock
        elif self.clock > self._last_moved + _SECONDS_BEFORE_ANOTHER_RUN:
            self.reset(later_runs=1)

    def _stop_awaiting(self) -> None:
        if self.awaited:
            self.awaited.abandon()
            self.awaited = None

    def _finish_jobs(self) -> None:
        if self.saving and self.saving.is_done:
            job, self.saving = self.saving, None
            self.say(job.result())
        # It waits for an open menu, whose choices are for this run.
        if self.loading and self.loading[0].is_done and not self.menu:
            (loaded, then), self.loading = self.loading, None
            then(loaded.result())

    def _replace(self, simulation: LiveSimulation) -> None:
        """Another run of the same scenario."""
        if self.simulation.ghost:
            simulation.set_ghost(self.simulation.ghost.controller)
        self.simulation, self.view.pick = simulation, None
        self.manual.start_again()

    def _show(self, simulation: Simulation) -> None:
        scenario = simulation.scenario
        self.simulation, self.manual, self._owed = simulation, ManualControl(), 0.0
        self.speed = first_speed(simulation)
        self.styles = action_styles(len(scenario.actions), scenario.idle)
        self.idle = scenario.idle
        self.sliders = interventions.sliders(scenario)
        # An angle and its own rate make the map that an attitude engineer knows.
        usual = [0, 3, 1] if scenario.spec.plant.model == "attitude" else [0, 1, 2]
        self.view = View(usual[: len(scenario.feature_names)])
