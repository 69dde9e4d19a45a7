"""Controllers that change in flight: one that learns from the pilot, and one whose alarm goes off."""

import time
from typing import TYPE_CHECKING, Any

from steadyhold.window.decisions import Probe, Rules
from steadyhold_controllers.alarm.fault_alarm import FaultAlarm

if TYPE_CHECKING:
    from steadyhold.window.flight import Flight, LiveFlight


def fly_teaching(flight: "LiveFlight", step: int, deadline: float) -> None:
    """Fly to `step`. Wherever the pilot commands what a learning controller would not, that is a correction."""
    track, probe, action = flight.track, flight.decisions, flight.override
    if not (isinstance(probe, Probe) and probe.policy.pupil and flight.is_by_hand and action):
        track.fly_to(step, deadline)
        return
    wanted = list(flight.scenario.actions).index(action)
    while track.batch.is_flying and flight.step < step:
        probe.policy = track.batch.policy
        if probe.at(track.batch.lanes.measured.T)[0] != wanted:
            flight.intervene(kind="correct", action=action)
        track.fly_to(flight.step + 1, deadline)
        if time.perf_counter() > deadline:
            break


def follow_live(flight: "LiveFlight") -> None:
    """Keep the map and the header true to the controller as it now is."""
    batch, probe = flight.track.batch, flight.decisions
    if isinstance(probe, Probe) and batch.policy.pupil:
        probe.policy = batch.policy
        taught = flight.log.count("correct", before=flight.step)
        flight.news = f"{taught:,} correction{'s' * (taught != 1)} learnt." * bool(taught)
    elif isinstance(flight.controller.model, FaultAlarm):
        degraded = batch.policy.fields(batch.memory)["steps_degraded"].item()
        follow_alarm(flight, flight.controller.model, degraded > 0)


def follow_alarm(flight: "Flight", model: Any, has_switched: bool) -> None:
    if isinstance(model, FaultAlarm) and isinstance(flight.decisions, Rules):
        in_command = model.degraded if has_switched else model.nominal
        if flight.decisions.recognizer is not in_command:
            flight.decisions = Rules(flight.scenario, in_command)
        flight.news = f"The alarm on {model.actuator} went off, and the spare rules took over." * bool(
            has_switched
        )
