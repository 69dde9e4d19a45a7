"""The proved set, worked out behind the run. Nothing waits for it."""

from functools import partial

import numpy as np

from steadyhold.window.decisions import Rules
from steadyhold.window.jobs import BackgroundJob
from steadyhold.window.simulation import Simulation
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.confidence import percent_at_least
from steadyhold_core.errors import InputError, PlantError
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.goal import Region

_SAMPLES_A_SIDE = {1: 256, 2: 64, 3: 48, 4: 24}
_LINES = 48


class ProvedSet:
    """A paving is sampled once on a grid over the stable region, so that a slice costs a frame next to nothing."""

    def __init__(self, scenario: Scenario, recognizer: Recognizer) -> None:
        from steadyhold.proofs import prove

        self._half_spaces: tuple[Floats, Floats] | None = None
        self._region, self._inside, self.holds = scenario.region, None, False
        try:
            proof = prove(scenario, recognizer, reach=False)
        except (InputError, PlantError):  # Such as a recorded run of a plant whose file was not named.
            self.caption = ""
            return
        self.holds, self.caption = proof.holds, "not proved"
        if proof.has_set:
            share = proof.size if proof.polytope else percent_at_least(proof.region_share, 0)
            self.caption = (
                f"proved set: {share} of the region"
                if proof.holds
                else f"not proved: a run escapes; set {share}"
            )
        if proof.polytope:
            self._half_spaces = proof.half_spaces
        elif proof.has_set:
            shape = (_SAMPLES_A_SIDE[len(self._region.target)],) * len(self._region.target)
            states = self._states(np.indices(shape).reshape(len(shape), -1).T, shape[0])
            self._inside = proof.contains(states).reshape(shape)

    def rim(self, through: Floats, axes: list[int]) -> Floats:
        """States along the set's edge, in the slice along `axes` through the state `through`."""
        if self._half_spaces:
            return polytope_rim(*self._half_spaces, self._region, through, axes)
        others = [axis for axis in range(len(through)) if axis not in axes]
        errors = self._region.errors(through)
        if self._inside is None or not (np.abs(errors[others]) < 1).all():
            return np.empty((0, len(through)))
        side = len(self._inside)
        at = np.minimum((np.clip(errors, -1, 1) + 1) / 2 * side, side - 1).astype(int)
        inside = self._inside[tuple(slice(None) if axis in axes else at[axis] for axis in range(len(at)))]
        padded = np.pad(inside, 1)
        neighbours = [np.roll(padded, shift, axis) for axis in range(len(axes)) for shift in (-1, 1)]
        edge = np.argwhere(padded & ~np.all(neighbours, axis=0)) - 1
        places = np.tile(at, (len(edge), 1))
        places[:, sorted(axes)] = edge
        return self._states(places, side)

    def _states(self, places: Integers, side: int) -> Floats:
        return self._region.target + self._region.half_width * ((2 * places + 1) / side - 1)


def polytope_rim(faces: Floats, bounds: Floats, region: Region, through: Floats, axes: list[int]) -> Floats:
    """Where a grid of lines along each of up to two `axes` enters and leaves `faces @ x <= bounds`."""
    ends = []
    for axis in axes:
        lines = np.tile(through, (_LINES if len(axes) > 1 else 1, 1))
        for other in set(axes) - {axis}:
            lines[:, other] = region.target[other] + region.half_width[other] * np.linspace(-1, 1, _LINES)
        room, slopes = bounds - lines @ faces.T, faces[:, axis]
        first = (room[:, slopes < 0] / slopes[slopes < 0]).max(axis=1)
        last = (room[:, slopes > 0] / slopes[slopes > 0]).min(axis=1)
        meets = (first < last) & (room[:, slopes == 0] >= 0).all(axis=1)
        ends += [(lines + np.outer(end, np.eye(len(through))[axis]))[meets] for end in (first, last)]
    return np.vstack(ends)


class Prover:
    """Keeps the proof of the run on show."""

    def __init__(self) -> None:
        self._subject: tuple[Scenario, Recognizer | None] | None = None
        self._job: BackgroundJob[ProvedSet] | None = None

    def follow(self, simulation: Simulation) -> None:
        """Start on the run's proof, unless that is the one in hand."""
        recognizer = simulation.decisions.recognizer if isinstance(simulation.decisions, Rules) else None
        if self._subject != (simulation.scenario, recognizer):
            if self._job:
                self._job.abandon()
            self._subject = simulation.scenario, recognizer
            self._job = (
                None
                if recognizer is None
                else BackgroundJob("Proving", partial(ProvedSet, simulation.scenario, recognizer))
            )

    def wait_for(self, simulation: Simulation) -> None:
        self.follow(simulation)
        if self._job:
            self._job.result()

    @property
    def found(self) -> ProvedSet | None:
        return self._job.result() if self._job and self._job.is_done else None

    @property
    def caption(self) -> str:
        return found.caption if (found := self.found) else "proving …" if self._job else ""
