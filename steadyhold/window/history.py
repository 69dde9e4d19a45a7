"""A stretch of a run, and the events of the whole run."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats, Indices
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.schema import Event
from steadyhold_sim.constraints import least_margin
from steadyhold_sim.loop.stages import Trace
from steadyhold_sim.metrics.effort import impulse_by_step
from steadyhold_sim.metrics.setpoints import TargetSchedule
from steadyhold_sim.plants.pose import turns
from steadyhold_sim.world import step_at

_FARTHEST = 1e30
_AT_STATES = ("state", "features", "shift", "margin", "fuel", "turn")
_AT_STEPS = ("measured", "action", "applied")
_STEP = itemgetter(0)


@dataclass(frozen=True, eq=False)
class History:
    """From step `first` on. `measured`, `action` and `applied` have one row fewer than the rest.

    Every value is finite, so that the last state of a run that diverged can be drawn too.
    """

    first: int
    state: Floats
    features: Floats
    """As if the target had never moved. So is `measured`."""
    shift: Floats
    """How far it has."""
    margin: Floats
    """The least to any constraint."""
    fuel: Floats
    """Impulse so far: of the thrusters or, in a plant that has none, of all inputs."""
    turn: Floats
    measured: Floats
    action: Indices
    applied: Floats

    @classmethod
    def of(
        cls, scenario: Scenario, trace: Trace, schedule: TargetSchedule, before: "History | None" = None
    ) -> "History":
        """One run's trace, which goes on from the end of `before`."""
        first, fuel, turn = (before.last, before.fuel[-1], before.turn[-1]) if before else (0, 0.0, 0.0)
        state, applied = _finite(trace.state), _finite(trace.applied)
        thrusters = scenario.actuators.is_thruster
        spent = impulse_by_step(applied, thrusters if thrusters.any() else ~thrusters, scenario.dt)
        turned = turns(scenario.spec.plant.model, scenario.parameters, state, scenario.dt)
        shift = schedule.shifts(first + np.arange(len(state)))
        measured, sources = trace.measured, scenario.sensors.sources
        if (
            scenario.sensors.outputs and not trace.readings.shape[1]
        ):  # With no estimate, the rest is at the target.
            measured = np.tile(scenario.region.target, (len(measured), 1))
            measured[:, sources[sources >= 0]] = trace.measured[:, sources >= 0]
        return cls(
            first,
            state,
            _finite(trace.features) - shift,
            shift,
            _finite(least_margin(scenario.constraints, scenario.region, trace.features)),
            np.cumsum(np.append(fuel, spent)),
            np.cumsum(np.append(turn, turned)),
            _finite(measured),
            trace.action,
            applied,
        )

    @property
    def last(self) -> int:
        return self.first + len(self.action)

    def between(self, first: int, last: int) -> "History":
        start, stop = (min(max(step - self.first, 0), len(self.action)) for step in (first, last))
        rows = {name: getattr(self, name)[start : stop + 1] for name in _AT_STATES}
        return History(
            self.first + start, **rows, **{name: getattr(self, name)[start:stop] for name in _AT_STEPS}
        )

    def then(self, later: "History") -> "History":
        """Both have the state at which they meet. This one's is kept, since a kick comes just after it."""
        rows: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(later, name)[int(name in _AT_STATES) :]])
            for name in (*_AT_STATES, *_AT_STEPS)
        }
        return History(self.first, **rows)


def _finite(values: Floats) -> Floats:
    return np.fmax(np.fmin(values, _FARTHEST), -_FARTHEST)


class Log:
    """Events by topic, each in order of steps, so that a look-up does not slow as an operator adds to them."""

    def __init__(self, scenario: Scenario) -> None:
        self._dt, self.schedule = scenario.dt, scenario.schedule._replace(changes=[])
        self._topics: dict[str, list[tuple[int, Event]]] = defaultdict(list)
        for event in scenario.spec.events:
            self.add(event)

    def add(self, event: Event) -> None:
        insort(self._topics[topic_of(event)], (step_at(event.time, self._dt), event), key=_STEP)
        if event.target is not None:
            size = len(self.schedule.first)
            changes = [(step, np.full(size, each.target)) for step, each in self._topics["target"]]
            self.schedule = self.schedule._replace(changes=changes)

    def latest(self, topic: str, before: int) -> Event | None:
        count = self.count(topic, before)
        return self._topics[topic][count - 1][1] if count else None

    def count(self, topic: str, before: int) -> int:
        return bisect_left(self._topics.get(topic, []), before, key=_STEP)

    def between(self, first: int, last: int, topics: Iterable[str] | None = None) -> list[tuple[int, Event]]:
        """By default all but commands, which the timeline of actions shows."""
        found = []
        for topic in self._topics.keys() - {"command"} if topics is None else topics:
            events = self._topics.get(topic, [])
            found += events[bisect_left(events, first, key=_STEP) : bisect_left(events, last, key=_STEP)]
        return sorted(found, key=lambda pair: (pair[0], pair[1].kind))


def topic_of(event: Event) -> str:
    if event.kind in ("override", "release"):
        return "command"
    if event.kind in ("dead", "weak", "stuck", "frozen", "seized"):
        return "fault"
    return f"set {event.parameter}" if event.kind == "set" else event.kind
