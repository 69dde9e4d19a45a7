"""What the window shows: a live run, or a recorded one."""

import time
from abc import ABC, abstractmethod
from collections import deque
from typing import Any

import numpy as np

from steadyhold.design.catalog import controller_for
from steadyhold.phrases import counted
from steadyhold.runs.run import Run
from steadyhold.runs.trajectory import ARRAYS
from steadyhold.window.decisions import Probe, Rules, decisions_of
from steadyhold.window.history import History, Log, topic_of
from steadyhold_controllers.controller import Controller, Counters
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, PlantError
from steadyhold_scenarios.events import effects_of
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.schema import Event
from steadyhold_sim.effects import Effect
from steadyhold_sim.loop.batch import Batch
from steadyhold_sim.loop.stages import Trace
from steadyhold_sim.world import step_at

_LONGEST_STRIDE = 4096


class Simulation(ABC):
    ghost: "Track | None" = None
    failure: str | None = None
    """Why a user's plant or controller stopped the run."""
    news = ""
    """How the controller has changed since the start."""

    def __init__(
        self, scenario: Scenario, controller: Controller, seed: int, index: int, is_live: bool
    ) -> None:
        self.scenario, self.controller, self.controller_name = scenario, controller, controller.name
        self.decisions = decisions_of(scenario, controller, is_live)
        self.seed, self.index = seed, index
        self.log = Log(scenario)
        self.span = int(np.clip(step_at(2 * scenario.region.settle, scenario.dt), 200, 1200))
        """How many steps `recent` keeps."""

    @property
    @abstractmethod
    def recent(self) -> History:
        """The last steps, up to the present."""

    @property
    @abstractmethod
    def charted(self) -> tuple[History, int]:
        """What the strip charts show, and the step at their right edge."""

    @property
    @abstractmethod
    def diverged(self) -> bool: ...

    @property
    @abstractmethod
    def has_stayed(self) -> bool:
        """Whether it is known to have been inside all the time from `region.settle` until now."""

    @property
    @abstractmethod
    def broken_at(self) -> float | None:
        """The time by which a constraint was first broken, if that has come."""

    @property
    @abstractmethod
    def fault(self) -> str | None:
        """Where the plant's equations stopped holding, if that ended the run."""

    @property
    @abstractmethod
    def has_ended(self) -> bool: ...

    @abstractmethod
    def advance(self, steps: int, seconds: float = np.inf) -> None:
        """Go on by `steps`, or by as many as can be simulated in about `seconds`."""

    @property
    def step(self) -> int:
        return self.recent.last

    @property
    def seen(self) -> Floats:
        """The measurement behind the latest decision."""
        recent = self.recent
        return np.asarray(
            recent.measured[-1]
            if len(recent.action)
            else self.controller.space.completed(recent.features[-1])
        )

    @property
    def action(self) -> int | None:
        """The latest action commanded."""
        return int(self.recent.action[-1]) if len(self.recent.action) else None

    @property
    def is_inside(self) -> bool:
        return bool(self.scenario.region.contains(self.recent.features[-1]))

    @property
    def is_judged(self) -> bool:
        """Whether `region.settle` has passed since the start, and since the target last moved."""
        return self.step >= self.judged_from

    @property
    def judged_from(self) -> int:
        moved = self.log.latest("target", before=self.step)
        return self.log.schedule.settle + (step_at(moved.time, self.scenario.dt) if moved else 0)

    @property
    def target(self) -> Floats:
        moved, first = self.in_force("target"), self.scenario.region.target
        return np.full(len(first), moved.target if moved else first)

    def in_force(self, topic: str) -> Event | None:
        return self.log.latest(topic, before=self.step)

    @property
    def override(self) -> str | None:
        """The action that is commanded in place of the controller's."""
        event = self.in_force("command")
        return event.action if event else None

    def _follow_rules(self, counters: Counters, steps_ago: int = 0) -> None:
        rules, self.news = self.controller.rules_in_command(counters, steps_ago)
        if rules and isinstance(self.decisions, Rules) and self.decisions.bound is not rules:
            self.decisions = Rules(self.controller.space, rules)


class Recording(Simulation):
    """A run to scrub through. It never touches `scenario.world`, which would load a user's code."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.scenario, run.controller.bound(run.scenario), run.seed, run.index, is_live=False)
        self.run = run
        self._whole = History.of(
            run.scenario, Trace(*(getattr(run, name) for name in ARRAYS)), self.log.schedule
        )
        is_judged = self.log.schedule.is_judged(np.arange(run.steps + 1))
        outside = np.flatnonzero(~run.scenario.region.contains(self._whole.features) & is_judged)
        # A run that left only between decisions does not show when.
        has_stayed = run.metrics["held"] or run.metrics["peak_error"] <= 1
        self._left_at = np.inf if has_stayed else outside[0] if len(outside) else self.log.schedule.settle
        self.seek(0)

    def seek(self, step: int) -> None:
        step = min(max(step, 0), self.run.steps)
        self._recent = self._whole.between(step - self.span, step)
        self._follow_rules(self.run.metrics, steps_ago=self.run.steps - step)

    def advance(self, steps: int, seconds: float = np.inf) -> None:
        if steps:
            self.seek(self.step + steps)

    @property
    def recent(self) -> History:
        return self._recent

    @property
    def charted(self) -> tuple[History, int]:
        return self._whole, max(self.run.steps, 1)

    @property
    def diverged(self) -> bool:
        return self.has_ended and bool(self.run.metrics["diverged"])

    @property
    def broken_at(self) -> float | None:
        time = float(self.run.metrics.get("broken_at", np.nan))
        return time if time <= self.step * self.scenario.dt else None

    @property
    def fault(self) -> str | None:
        return self.run.fault if self.has_ended else None

    @property
    def has_stayed(self) -> bool:
        return self.is_judged and bool(self.step < self._left_at)

    @property
    def has_ended(self) -> bool:
        return self.step == self.run.steps


def ready_controller(scenario: Scenario, given: Any) -> Controller:
    """Make a controller and compile all that it runs on: the slow part of starting a run."""
    controller = controller_for(scenario, given)
    batch = Batch(scenario.world, controller.afresh().policy, 0, [0])
    batch.record(1)
    batch.metrics()
    return controller


class Track:
    """One controller's run, of which only the last `span` steps are kept."""

    def __init__(self, simulation: Simulation, controller: Controller) -> None:
        self.controller, self._scenario, self._span = controller, simulation.scenario, simulation.span
        self.batch = Batch(
            simulation.scenario.world, controller.afresh().policy, simulation.seed, [simulation.index]
        )
        self._log = simulation.log
        self.history = History.of(simulation.scenario, self._record(0), self._log.schedule)
        self.due: deque[tuple[int, Effect]] = deque()
        """Interventions that a ghost has yet to catch up with."""

    def advance_to(self, step: int, deadline: float) -> None:
        stride = 1  # It doubles, so that neither a slow controller nor a fast one wastes the frame.
        while (now := self.batch.step) < step and self.batch.is_running:
            while self.due and self.due[0][0] <= now:
                self.batch.apply(self.due.popleft()[1])
            stop = min(step, now + stride, self.due[0][0] if self.due else step)
            trace = self._record(stop - now)
            extended = self.history.then(History.of(self._scenario, trace, self._log.schedule, self.history))
            self.history = extended.between(extended.last - self._span, extended.last)
            stride = min(2 * stride, _LONGEST_STRIDE)
            if time.perf_counter() > deadline:
                break

    def _record(self, steps: int) -> Trace:
        return Trace(*(rows[0] for rows in self.batch.record(steps)))


class LiveSimulation(Simulation):
    """It goes on past the scenario's duration. All that is done to it is an event, so it can be simulated again."""

    def __init__(self, scenario: Scenario, controller: Controller, seed: int = 0, index: int = 0) -> None:
        super().__init__(scenario, controller, seed, index, is_live=True)
        self.track = Track(self, controller)
        self.interventions: list[Event] = []
        self.hand_changes: list[int] = []
        """The steps at which an operator took over and let go, in turn."""

    @property
    def recent(self) -> History:
        return self.track.history

    @property
    def charted(self) -> tuple[History, int]:
        return self.recent, self.recent.first + self.span

    @property
    def diverged(self) -> bool:
        return not self.track.batch.is_running

    @property
    def broken_at(self) -> float | None:
        step = float(self.track.batch.lanes.margins.broken_at[0])
        return step * self.scenario.dt if step < np.inf else None

    @property
    def fault(self) -> str | None:
        return self.track.batch.faults.get(0)

    @property
    def has_stayed(self) -> bool:
        return self.is_judged and bool(self.track.batch.metrics()["held"][0])

    @property
    def has_ended(self) -> bool:
        return self.diverged or self.failure is not None

    @property
    def is_by_hand(self) -> bool:
        return len(self.hand_changes) % 2 == 1

    def in_force(self, topic: str) -> Event | None:
        # What was just done shows at once, even in a pause.
        return self.log.latest(topic, before=self.step + 1)

    def advance(self, steps: int, seconds: float = np.inf) -> None:
        deadline = time.perf_counter() + seconds
        if self.failure is not None:
            return
        try:
            self._advance_teaching(self.step + steps, deadline)
            self._follow_controller()
        except (InputError, PlantError) as error:
            self.failure = str(error)
        if self.ghost:
            try:
                # It has as long again, to keep up or to catch up.
                self.ghost.advance_to(self.step, time.perf_counter() + seconds)
            except (InputError, PlantError):
                self.ghost = None
                raise

    def _advance_teaching(self, step: int, deadline: float) -> None:
        """Wherever the operator commands what a learning controller would not, that is a correction."""
        track, probe, action = self.track, self.decisions, self.override
        if not (isinstance(probe, Probe) and probe.policy.pupil and self.is_by_hand and action):
            track.advance_to(step, deadline)
            return
        wanted = list(self.scenario.actions).index(action)
        while track.batch.is_running and self.step < step:
            probe.policy = track.batch.policy
            if probe.at(track.batch.lanes.measured.T)[0] != wanted:
                self.intervene(kind="correct", action=action)
            track.advance_to(self.step + 1, deadline)
            if time.perf_counter() > deadline:
                break

    def _follow_controller(self) -> None:
        """Keep the map and the header true to the controller as it now is."""
        batch, probe = self.track.batch, self.decisions
        if isinstance(probe, Probe) and batch.policy.pupil:
            probe.policy = batch.policy
            taught = self.log.count("correct", before=self.step)
            self.news = f"{counted(taught, 'correction')} learnt." if taught else ""
        else:
            fields = batch.policy.fields(batch.memory)
            self._follow_rules({name: fields[name].item() for name in batch.policy.counters})

    def intervene(self, **keys: Any) -> Event:
        """Do now what an `[[events]]` entry with these keys would."""
        event = Event(time=self.step * self.scenario.dt, **keys)
        for effect in effects_of(event, self.scenario):
            self.track.batch.apply(effect)
        self.interventions.append(event)
        self.log.add(event)
        self._tell_ghost(event)
        return event

    def command(self, action: str | None, by_hand: bool = False) -> None:
        """Command `action` from now on in place of the controller's; None hands control back."""
        if by_hand != self.is_by_hand:
            self.hand_changes.append(self.step)
        if action is None and self.override is not None:
            self.intervene(kind="release")
        elif action != self.override:
            self.intervene(kind="override", action=action)

    def set_ghost(self, controller: Controller | None) -> None:
        """The ghost starts where this run did, meets the same noise and interventions, and catches up."""
        self.ghost = Track(self, controller) if controller else None
        for event in self.interventions:
            self._tell_ghost(event)

    def _tell_ghost(self, event: Event) -> None:
        # Commands are the operator's, for this run's state; the ghost stays its own controller's.
        if self.ghost and topic_of(event) not in ("command", "correct"):
            step = step_at(event.time, self.scenario.dt)
            self.ghost.due.extend((step, effect) for effect in effects_of(event, self.scenario))
