"""Many copies of a scenario as one Gymnasium vector environment."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from steadyhold.design.synthesize import checked_seed
from steadyhold.gym.frames import RENDER_MODES, Camera
from steadyhold.gym.stepping import EpisodeBatch, check_options, spaces_of, under_way
from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.settings import whole
from steadyhold_recognizer.states import as_numbers
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario

MOST_COPIES = 1_000_000
_UNSEEDED = -1


class ScenarioVectorEnv(VectorEnv[Floats, Any, NDArray[Any]]):
    """`num_envs` copies of `ScenarioEnv`. A copy that ends is reset by the next step, which ignores its action.

    After `reset(seed=s)`, episode k of copy i is run `k * num_envs + i` of seed s. After a list of seeds, it
    is run k of that copy's own.
    """

    def __init__(
        self,
        scenario: Scenario | PathLike,
        num_envs: int = 1,
        overrides: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        num_envs = whole("num_envs", num_envs, 1, MOST_COPIES)
        self.scenario, self.num_envs = load_scenario(scenario, overrides), num_envs
        self.render_mode, self._camera = render_mode, Camera(self.scenario, render_mode)
        self.metadata = {
            "render_modes": RENDER_MODES,
            "render_fps": self._camera.frames_a_second,
            "autoreset_mode": AutoresetMode.NEXT_STEP,
        }
        self.action_names = tuple(self.scenario.actions)
        self._bounds, self.single_action_space = spaces_of(self.scenario)
        self.single_observation_space = self._bounds
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._step_limit = _checked_step_limit(max_episode_steps)
        # Each copy takes every `_stride`-th run of its seed, from `_next_run` on.
        self._seeds = np.full(self.num_envs, _UNSEEDED)
        self._next_run = np.arange(self.num_envs)
        self._stride = np.full(self.num_envs, self.num_envs)
        self._episodes: EpisodeBatch | None = None
        self._spare: EpisodeBatch | None = None
        self._ended: Integers = np.arange(0)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """Start a new episode in every copy, or in those that the option `reset_mask` marks.

        `seed` may be a list, with one for each copy. The option `start` gives a row of starting features for each.
        """
        check_options(options, "start", "reset_mask")
        starts = self._checked_starts((options or {}).get("start"))
        copies = self._checked_copies((options or {}).get("reset_mask"))
        self._reseed(copies, seed)
        fresh = self._next_episodes(starts)
        if self._episodes is None or len(copies) == self.num_envs:
            self._episodes = fresh
        else:
            self._episodes.take_over(copies, fresh)
        self._next_run[copies] += self._stride[copies]
        self._spare, self._ended = None, self._ended[~np.isin(self._ended, copies)]
        self._camera.note(observations := self._episodes.observations(), replacing=True)
        return observations, self._for_all_copies({"run": fresh.runs[copies]}, copies)

    def step(self, actions: Any) -> tuple[Floats, Floats, Flags, Flags, dict[str, Any]]:
        episodes, restarting = under_way(self._episodes), self._ended
        outcome, finished = episodes.take_step(self._checked_actions(actions), restarting)
        self._ended = finished
        info: dict[str, Any] = {}
        if len(restarting):
            self._restart(episodes, restarting)
            outcome.observations[restarting] = episodes.observations(restarting)
            info = self._for_all_copies({"run": episodes.runs[restarting]}, restarting)
        if len(finished):
            info["metrics"] = self._for_all_copies(episodes.metrics(finished), finished)
            info["_metrics"] = info["metrics"]["_held"].copy()
        if self._step_limit is not None:
            outcome.truncated[episodes.lanes.tally.clock >= self._step_limit] = True
            self._ended = np.flatnonzero(outcome.terminated | outcome.truncated)
        self._camera.note(outcome.observations)
        return *outcome, info

    def render(self) -> Any:
        """A frame for each copy."""
        frame = partial(self._camera.frame, under_way(self._episodes))
        return tuple(map(frame, range(self.num_envs))) if self.render_mode else None

    def _reseed(self, copies: Integers, seed: Any) -> None:
        if isinstance(seed, list | tuple) or np.ndim(seed) == 1:
            if len(seed) != self.num_envs:
                raise InputError(f"seed lists {len(seed)} seeds. Give one, or a list of {self.num_envs}.")
            own = {copy: checked_seed(seed[copy]) for copy in copies if seed[copy] is not None}
            for copy, number in own.items():
                self._seeds[copy], self._next_run[copy], self._stride[copy] = number, 0, 1
        elif seed is not None:
            super().reset(seed=checked_seed(seed))
            self._seeds[copies], self._next_run[copies], self._stride[copies] = seed, copies, self.num_envs
        if (unseeded := self._seeds == _UNSEEDED).any():
            self._seeds[unseeded] = self.np_random.integers(2**63)

    def _next_episodes(self, starts: Floats | None = None) -> EpisodeBatch:
        """Every copy's next run, not yet begun."""
        return EpisodeBatch(self.scenario.world, self._bounds, self._seeds, self._next_run, starts)

    def _restart(self, episodes: EpisodeBatch, copies: Integers) -> None:
        """Starting a run costs as much as starting one for every copy, so the next ones wait in a spare batch."""
        if self._spare is None or (self._spare.runs[copies] != self._next_run[copies]).any():
            self._spare = self._next_episodes()
        episodes.take_over(copies, self._spare)
        self._next_run[copies] += self._stride[copies]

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

    def _checked_copies(self, given: Any) -> Integers:
        if given is None:
            return np.arange(self.num_envs)
        mask = np.asarray(given)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(
                f"reset_mask has shape {mask.shape} and type {mask.dtype}. Give {self.num_envs} booleans."
            )
        if self._episodes is None and not mask.all():
            raise gymnasium.error.ResetNeeded("No episode is under way. Reset every copy first.")
        return np.flatnonzero(mask)


def _checked_step_limit(given: Any) -> int | None:
    # To `gymnasium.make`, -1 is no limit.
    return None if given is None or given == -1 else whole("max_episode_steps", given, 1)
