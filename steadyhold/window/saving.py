"""Saving a live run. The window keeps only its last steps, so the whole is simulated again from its events."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np

from steadyhold.runs.corrections import corrected
from steadyhold.runs.run import Run, simulate
from steadyhold.window.simulation import LiveSimulation
from steadyhold_core.errors import InputError
from steadyhold_recognizer.tables import write_table


def rerun(simulation: LiveSimulation) -> Callable[[], Run]:
    """Note the run as it is now, and give the work that records it, which another thread may do."""
    if not simulation.step:
        raise InputError("Nothing has been simulated yet.")
    scenario, reached = simulation.scenario, simulation.recent.state[-1]
    # At one step, an intervention came before the scenario's own events.
    events = [event.model_dump(exclude_none=True, warnings=False) for event in simulation.interventions]
    changes = {
        "duration": simulation.step * scenario.dt,
        "events": events + scenario.document.get("events", []),
    }

    changes["tolerance"] = scenario.world.integrator.tolerance  # By default it would follow the new duration.

    def record() -> Run:
        amended = scenario.with_overrides(changes)
        run = simulate(amended, simulation.controller.afresh(), simulation.seed, run=simulation.index)
        if not (run.metrics["diverged"] or np.array_equal(run.state[-1], reached)):
            raise InputError("This run cannot be saved: its plant or controller does not repeat itself.")
        return run

    return record


def run_saver(simulation: LiveSimulation) -> Callable[[], str]:
    record = rerun(simulation)

    def save() -> str:
        run, path = record(), _unused_path(f"{simulation.scenario.name}-flight", ".run")
        run.save(path)
        return f"Saved {run.steps:,} steps to {path}"

    return save


def precedent_saver(simulation: LiveSimulation) -> Callable[[], str]:
    """Each step done by hand is a precedent: what was measured, and what the operator commanded."""
    changes = [*simulation.hand_changes, simulation.step]
    spans = [range(start, stop) for start, stop in zip(changes[::2], changes[1::2], strict=False)]
    if not any(spans):
        raise InputError("Nothing has been done by hand yet. Press H, then use the arrow keys.")
    record = rerun(simulation)

    def save() -> str:
        run, path = record(), _unused_path(f"{simulation.scenario.name}-by-hand", ".csv")
        rows = ([*run.measured[step], run.action[step]] for span in spans for step in span)
        write_table(path, [*run.measured_names, "action"], rows)
        saved = f"Saved {sum(map(len, spans)):,} precedents to {path}"
        if not simulation.controller.policy.pupil:
            return saved
        corrected(run).save(taught := _unused_path(f"{simulation.scenario.name}-taught", ".json"))
        return f"{saved}, and the corrected controller to {taught}"

    return save


def _unused_path(stem: str, suffix: str) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{stem}-{number}{suffix}")).exists())
