"""A certificate, and its file."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.modes import MOST_MODES
from steadyhold_controllers.proof.trusted.paving import LEAF, MOST_DEPTH, UNPROVED, Paving
from steadyhold_controllers.proof.trusted.polytope_images import MOST_ENTRIES, box_of, with_box
from steadyhold_core.archives import ArchiveFormat, open_archive
from steadyhold_core.arrays import Floats
from steadyhold_core.files import PathLike
from steadyhold_sim.plants.plant import flattened
from steadyhold_sim.plants.user import probe
from steadyhold_sim.world import World

_FORMAT = ArchiveFormat("certificate", 1, "prove", is_compressed=True)
MOST_CELLS = 50_000_000
_MOST_STEPS = 64
_MOST_NORMALS = 5000
_PAVING_PARTS = ("box", "axis", "rank")


class KeptPolytope(NamedTuple):
    """The states z of the loop with `faces @ z <= bounds[mode]`. The other `normals` serve on the way to it."""

    normals: Floats
    bounds: Floats
    domain: Floats
    """The box on which to enclose the plant,"""
    block: Floats
    """and the width in each feature of the parts to cut it into; none, to leave it whole."""
    arrival_block: Floats

    @property
    def faces(self) -> Floats:
        return self.normals[: self.bounds.shape[1]]

    @property
    def box(self) -> Floats:
        return box_of(self.bounds, self.normals.shape[1])


@dataclass(frozen=True)
class Certificate:
    controller: str
    scenario: str
    """Digests, which only let the checker say early that the certificate is for something else."""
    invariant: Paving | KeptPolytope
    """One period takes each proved cell into proved cells, or the polytope into itself."""
    approach: Paving | None
    """`steps` periods take each proved cell into cells of lower rank; those of rank 0 are in the invariant set.

    With a polytope, a run from a proved cell is in it after as many periods as the cell's rank.
    """
    steps: int
    signals: tuple[str, ...] = ()
    """The formula of each signal that the rules test."""
    sigmas: float = 0.0
    """Up to how many standard deviations Gaussian noise is covered."""

    def save(self, path: PathLike) -> None:
        kept = self.invariant
        arrays = paving_arrays(kept, "invariant") if isinstance(kept, Paving) else polytope_arrays(kept)
        if self.approach is not None:
            arrays |= paving_arrays(self.approach, "approach")
        header = {
            "controller": self.controller,
            "scenario": self.scenario,
            "steps": self.steps,
            "signals": self.signals,
            "sigmas": self.sigmas,
        }
        _FORMAT.write(path, header, arrays)


def load_certificate(path: PathLike) -> Certificate:
    with open_archive(path, _FORMAT) as (_, header, arrays):
        if header["steps"] not in range(1, _MOST_STEPS + 1):
            raise ValueError(f"steps should be from 1 to {_MOST_STEPS}")
        if max(entry.file_size for entry in arrays.zip.infolist()) > 9 * MOST_CELLS:
            raise ValueError(f"it has over {MOST_CELLS:,} cells")
        approach = paving_from(arrays, "approach") if "approach.box" in arrays else None
        subject = str(header["controller"]), str(header["scenario"])
        steps, signals = int(header["steps"]), tuple(map(str, header.get("signals", ())))
        if not 0 <= (sigmas := float(header.get("sigmas", 0.0))) < np.inf:
            raise ValueError("sigmas should be a number from 0")
        kept = polytope_from(arrays) if "polytope.normals" in arrays else paving_from(arrays, "invariant")
        return Certificate(*subject, kept, approach, steps, signals, sigmas)


def polytope_arrays(polytope: KeptPolytope) -> dict[str, NDArray[Any]]:
    return {f"polytope.{part}": np.asarray(value) for part, value in polytope._asdict().items()}


def polytope_from(arrays: Mapping[str, NDArray[Any]]) -> KeptPolytope:
    """Raises ValueError unless the arrays fit one another."""
    normals, bounds, domain, *blocks = (
        np.ascontiguousarray(arrays[f"polytope.{part}"]) for part in KeptPolytope._fields
    )
    if any(part.dtype != np.float64 for part in (normals, bounds, domain, *blocks)):
        raise ValueError("the polytope has arrays of the wrong kind")
    count, size = normals.shape
    if not (
        size <= MOST_ENTRIES
        and bounds.ndim == 2
        and 0 < len(bounds) <= MOST_MODES
        and 2 * size <= bounds.shape[1] <= count <= _MOST_NORMALS
    ):
        raise ValueError("the polytope has arrays of the wrong size")
    is_empty = (bounds == -np.inf).all(axis=1)
    if domain.shape != (2, size) or not all(
        (np.abs(part) < 1e100).all() for part in (normals, bounds[0], bounds[~is_empty], domain)
    ):
        raise ValueError("the polytope is not finite")
    if not np.array_equal(normals, with_box(normals[2 * size :])) or not (domain[0] < domain[1]).all():
        raise ValueError("the polytope has no box")
    if not all(each.ndim == 1 and len(each) <= size and (each > 0).all() for each in blocks):
        raise ValueError("the polytope has impossible blocks")
    return KeptPolytope(normals, bounds, domain, *blocks)


def paving_arrays(paving: Paving, name: str) -> dict[str, NDArray[Any]]:
    return {f"{name}.{part}": getattr(paving, part) for part in _PAVING_PARTS}


def paving_from(arrays: Mapping[str, NDArray[Any]], name: str) -> Paving:
    """Raises ValueError unless the arrays are a whole tree, which compiled code can walk safely."""
    box, axis, rank = (np.ascontiguousarray(arrays[f"{name}.{part}"]) for part in _PAVING_PARTS)
    if (
        [box.dtype, axis.dtype, rank.dtype] != list(map(np.dtype, ("f8", "i1", "i4")))
        or box.ndim != 2
        or axis.ndim != 1
    ):
        raise ValueError(f"{name} has arrays of the wrong kind")
    if len(box) != 2 or not (np.abs(box).max() < 1e200 and (box[0] < box[1]).all()):
        raise ValueError(f"{name} has no finite box")
    if (
        rank.shape != axis.shape
        or rank.min() < UNPROVED
        or not LEAF <= axis.min() <= axis.max() < box.shape[1]
    ):
        raise ValueError(f"{name} has an impossible rank or axis")
    first, last = 0, 1
    for _ in range(MOST_DEPTH - 1):
        first, last = last, last + 2 * int(np.count_nonzero(axis[first:last] != LEAF))
    if not first == last == len(axis):
        raise ValueError(f"{name} is not a whole tree")
    return Paving(box, axis, rank)


def controller_digest(rules: DecisionList) -> str:
    return _digest(
        [
            *(part.tolist() for part in (rules.lower, rules.upper, rules.actions)),
            *(part.tolist() for part in (rules.rounding.arrays if rules.rounding else ())),
            *formulas(rules),
        ]
    )


def formulas(rules: DecisionList) -> tuple[str, ...]:
    """Of the signals, with the scenario's features named by their places."""
    return tuple(signal.formula([f"x{column}" for column in rules.columns]) for signal in rules.signals)


def scenario_digest(world: World) -> str:
    """Of the numbers that a proof rests on. The plant enters by what it computes, so its file may be reworded."""
    region, sensors, actuators = world.region, world.sensors, world.actuators
    state = region.target + region.half_width * np.linspace(0.3, 0.7, len(region.target))
    slopes = probe(
        world.plant, np.tile(state, (len(world.commands), 1)), world.commands, world.parameters
    ).rates
    numbers = (
        (world.dt, flattened(world.parameters), world.dispersion, world.commands, world.disturbance.uniform),
        (region.target, region.half_width, actuators.gain, actuators.thrust_error),
        (sensors.noise.uniform, sensors.bias, sensors.quantum),
    )
    stated = [np.asarray(part).tolist() for group in numbers for part in group]
    if sensors.delay or actuators.delay or actuators.lag.any():
        stated += [sensors.delay, actuators.delay, actuators.lag.tolist()]
    if sensors.period > 1 or actuators.dwell.any():
        stated += [sensors.period, actuators.dwell.tolist()]
    return _digest(
        [stated, [f"{rate:.6g}" for rate in np.ravel(slopes)], *(["map"] if world.plant.is_map else [])]
    )


def _digest(values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
