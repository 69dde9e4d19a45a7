"""Many copies of a scenario as one Gymnasium vector environment."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from recognizer.arrays import as_numbers
from recognizer.errors import InputError
from recognizer.files import PathLike
from scenarios.design import checked_seed
from scenarios.scenario import Scenario
from scenarios.scenario import scenario as load_scenario
from sim.arrays import Flags, Floats, Integers
from steadyhold.gym.flight import Flight, check_options, refuse_rendering, spaces_of

MOST_COPIES = 1_000_000


class ScenarioVectorEnv(VectorEnv[Floats, Any, NDArray[Any]]):
    """`num_envs` copies of `ScenarioEnv`. A copy that ends is reset by the next step, which ignores its action.

    After `reset(seed=s)`, episode k of copy i is run `k * num_envs + i` of seed s.
    """

    scenario: Scenario
    action_names: tuple[str, ...]
    _seed: int
    _next_run: Integers
    _ended: Integers

    def __init__(
        self,
        scenario: Scenario | PathLike,
        num_envs: int = 1,
        overrides: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ) -> None:
        refuse_rendering(render_mode)
        if not (isinstance(num_envs, Integral) and 1 <= num_envs <= MOST_COPIES):
            raise InputError(f"num_envs = {num_envs!r}. Give a whole number from 1 to {MOST_COPIES:,}.")
        self.scenario, self.num_envs = load_scenario(scenario, overrides), int(num_envs)
        self.metadata = {"render_modes": [], "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.action_names = tuple(self.scenario.actions)
        self.single_observation_space, self.single_action_space = spaces_of(self.scenario)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._seed = -1
        self._next_run = np.arange(self.num_envs)
        self._flight: Flight | None = None
        self._spare: Flight | None = None
        self._ended = self._next_run[:0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """Start a new episode in every copy. The option `start` gives a row of starting features for each."""
        check_options(options, "start")
        starts = self._checked_starts((options or {}).get("start"))
        super().reset(seed=None if seed is None else checked_seed(seed))
        if seed is not None or self._seed < 0:
            self._seed = int(self.np_random.integers(2**63) if seed is None else seed)
            self._next_run = np.arange(self.num_envs)
        runs, self._next_run = self._next_run, self._next_run + self.num_envs
        self._flight = Flight(self.scenario.world, self._seed, runs, starts)
        self._spare, self._ended = None, runs[:0]
        return self._flight.observations(), self._for_all_copies({"run": runs}, np.arange(self.num_envs))

    def step(self, actions: Any) -> tuple[Floats, Floats, Flags, Flags, dict[str, Any]]:
        flight, restarting = self._flight, self._ended
        if flight is None:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        outcome, self._ended = flight.take_step(self._checked_actions(actions), restarting)
        info: dict[str, Any] = {}
        if len(restarting):
            self._restart(flight, restarting)
            outcome.observations[restarting] = flight.observations(restarting)
            info = self._for_all_copies({"run": flight.runs[restarting]}, restarting)
        if len(self._ended):
            info["metrics"] = self._for_all_copies(flight.metrics(self._ended), self._ended)
            info["_metrics"] = info["metrics"]["_held"].copy()
        return *outcome, info

    def _restart(self, flight: Flight, copies: Integers) -> None:
        """Starting a run costs as much as starting one for every copy, so the next ones wait in a spare flight."""
        runs = self._next_run[copies]
        if self._spare is None or (self._spare.runs[copies] != runs).any():
            self._spare = Flight(self.scenario.world, self._seed, self._next_run)
        flight.take_over(copies, self._spare)
        self._next_run[copies] = runs + self.num_envs

    def _for_all_copies(self, given: dict[str, NDArray[Any]], copies: Integers) -> dict[str, Any]:
        """Gymnasium's form: a value for every copy, and under `_name` which of them have one."""
        info, has_one = {}, np.zeros(self.num_envs, bool)
        has_one[copies] = True
        for name, values in given.items():
            info[name], info[f"_{name}"] = np.zeros(self.num_envs, values.dtype), has_one.copy()
            info[name][copies] = values
        return info

    def _checked_actions(self, given: Any) -> Integers:
        actions, count = np.asarray(given), len(self.action_names)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            found = f"have shape {actions.shape} and type {actions.dtype}"
        elif np.count_nonzero(actions.astype(np.uint64) >= count):  # A negative one wraps round.
            found = f"run from {actions.min()} to {actions.max()}"
        else:
            return actions
        raise InputError(f"The actions {found}. Give {self.num_envs} whole numbers from 0 to {count - 1}.")

    def _checked_starts(self, given: Any) -> Floats | None:
        if given is None:
            return None
        starts, names = as_numbers(given, "The start"), self.scenario.feature_names
        if starts.shape != (self.num_envs, len(names)) or not np.isfinite(starts).all():
            raise InputError(
                f"start has shape {starts.shape}. Give {self.num_envs} finite rows of {', '.join(names)}."
            )
        return starts
