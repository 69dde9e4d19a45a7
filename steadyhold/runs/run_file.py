"""Run files: the scenario, the controller, the seed and the arrays of every step."""

from typing import Any

import numpy as np

from steadyhold.runs.archive import load_archive, read_origin, read_shared, save_archive
from steadyhold.runs.run import Run
from steadyhold_core.files import PathLike

ARRAYS = ("state", "features", "measured", "action_index", "applied")


def save_run(run: Run, path: PathLike) -> None:
    place = {"index": run.index, "start": None if run.start is None else run.start.tolist()}
    save_archive(path, "run", run, place, {name: getattr(run, name) for name in ARRAYS})


def load_run(path: PathLike) -> Run:
    """Open a run that `Run.save` or `steadyhold run --out` wrote."""
    return load_archive(path, {"run": read_run})


def read_run(header: dict[str, Any], archive: Any) -> Run:
    scenario, controller, seed, metrics = read_shared(header, archive)
    run = Run(
        scenario,
        controller,
        seed,
        int(header["index"]),
        None if header["start"] is None else np.array(header["start"], float),
        metrics={name: value.item() for name, value in metrics.items()},
        **read_origin(header),
        **{name: archive[name] for name in ARRAYS},
    )
    _check_whole(run)
    return run


def _check_whole(run: Run) -> None:
    scenario, steps = run.scenario, run.steps
    features, states, inputs = map(len, (scenario.feature_names, scenario.state_names, scenario.input_names))
    shapes = [(steps + 1, states), (steps + 1, features), (steps, features), (steps,), (steps, inputs)]
    for name, shape, kind in zip(ARRAYS, shapes, "fffif", strict=True):
        array = getattr(run, name)
        if (array.shape, array.dtype.kind) != (shape, kind):
            raise ValueError(f"{name} is {array.dtype} {array.shape}, where the scenario needs {shape}")
    if not ((run.action_index >= 0) & (run.action_index < len(scenario.actions))).all():
        raise ValueError("it has actions that its scenario has not")
