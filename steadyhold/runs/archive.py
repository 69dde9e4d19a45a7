"""What stored runs and campaigns share: a NumPy .npz archive with a JSON header. Opening one executes no code."""

import json
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from steadyhold.runs.run import ControllerRecord, Run
from steadyhold_controllers import stored
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike, replacing, user_path
from steadyhold_scenarios.records import from_record, to_record
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.metrics.tallied import METRIC_UNITS, Metrics

if TYPE_CHECKING:
    from steadyhold.runs.campaigns import Campaign

VERSION = 1

Stored = TypeVar("Stored")
Reader = Callable[[dict[str, Any], Any], Stored]
"""Builds a run or a campaign from the header and the archive."""


def is_archive(path: PathLike) -> bool:
    """Whether a file that is either a scenario or a record is a record."""
    try:
        with user_path(path).open("rb") as file:
            return file.read(2) == b"PK"
    except OSError:
        return False


def save_archive(
    path: PathLike, kind: str, flown: "Run | Campaign", more: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    header = {
        "format": f"steadyhold-{kind}",
        "version": VERSION,
        "steadyhold": version("steadyhold"),
        "scenario": to_record(flown.scenario),
        "controller": flown.controller.shareable().to_dict(),
        "seed": flown.seed,
        "plant_sha256": flown.plant_sha256,
        "fault": flown.fault,
        "integration": flown.integration,
        **more,
    }
    # Metrics are arrays because JSON has no NaN or infinity.
    members = {**arrays, **{f"metric.{name}": values for name, values in flown.metrics.items()}}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **members)


def load_archive(path: PathLike, readers: Mapping[str, Reader[Stored]]) -> Stored:
    """Open a record of one of the kinds that `readers` names."""
    wanted = " or ".join(readers)
    remedy = f"`steadyhold {next(iter(readers))} SCENARIO --out FILE` writes one."
    try:
        with user_path(path).open("rb") as file:
            if not is_archive(path):
                raise InputError(f"this is not a recorded {wanted}. {remedy}")
            archive = np.load(file, allow_pickle=False)
            header = json.loads(archive["header"].tobytes())
            kind = header["format"].removeprefix("steadyhold-")
            if kind not in readers:
                raise InputError(f"this is a recorded {kind}, not a {wanted}. {remedy}")
            if header["version"] != VERSION:
                raise InputError(
                    f"this is {header['format']} version {header['version']}, and this Steadyhold reads "
                    f"version {VERSION}. Upgrade Steadyhold."
                )
            return readers[kind](header, archive)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from error
    except Exception as error:  # zipfile, NumPy and JSON each have their own errors for damaged bytes.
        raise InputError(
            f"{path}: this {wanted} is damaged ({error!r}). Record it again, or restore a copy."
        ) from error


def read_origin(header: dict[str, Any]) -> dict[str, Any]:
    """The last fields of a run or a campaign. Records of the first release have only the first."""
    return {
        "plant_sha256": header["plant_sha256"],
        "fault": header.get("fault") and str(header["fault"]),
        "integration": int(header.get("integration", 1)),
    }


def read_shared(header: dict[str, Any], archive: Any) -> tuple[Scenario, ControllerRecord, int, Metrics]:
    """The scenario, controller, seed and metrics."""
    scenario, kept = from_record(header["scenario"]), header["controller"]
    model = None if kept["model"] is None else stored.from_dict(kept["model"])
    controller = ControllerRecord(str(kept["name"]), model, kept["sha256"], bool(kept["by_name"]))
    metrics = {name.removeprefix("metric."): archive[name] for name in archive if name.startswith("metric.")}
    for name in (*METRIC_UNITS, *(requirement.metric for requirement in scenario.requirements)):
        if name not in metrics:
            raise ValueError(f"the metric {name} is missing")
    for name, values in metrics.items():
        if values.dtype.kind not in ("b" if name in ("held", "diverged") else "if"):
            raise ValueError(f"the metric {name} is of the type {values.dtype}")
    return scenario, controller, int(header["seed"]), metrics
