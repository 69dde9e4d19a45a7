"""A scenario as a Gymnasium environment."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np

from steadyhold.design.synthesize import checked_seed
from steadyhold.gym.frames import RENDER_MODES, Camera
from steadyhold.gym.stepping import EpisodeBatch, check_options, spaces_of, under_way
from steadyhold.runs.prechecks import checked_vector
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario


class ScenarioEnv(gymnasium.Env[Floats, Any]):
    """An observation is the measured features, an action is a place in `action_names`, and the reward is minus
    the step's cost.

    An episode is `terminated` when the run diverges, and `truncated` at the scenario's duration. Its last
    `info` holds the run's `metrics`.
    """

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(
        self,
        scenario: Scenario | PathLike,
        overrides: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.scenario = load_scenario(scenario, overrides)
        self.render_mode, self._camera = render_mode, Camera(self.scenario, render_mode)
        self.metadata = self.metadata | {"render_fps": self._camera.frames_a_second}
        self.action_names = tuple(self.scenario.actions)
        self._bounds, self.action_space = spaces_of(self.scenario)
        self.observation_space = self._bounds
        self._seed: int | None = None
        self._run = -1
        self._episodes: EpisodeBatch | None = None
        self._is_over = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """Start run 0 of `seed` or, without one, the next run. The options `run` and `start` are `simulate`'s."""
        check_options(options, "run", "start")
        options = options or {}
        super().reset(seed=None if seed is None else checked_seed(seed))
        if seed is not None or self._seed is None:
            self._seed, self._run = int(self.np_random.integers(2**63) if seed is None else seed), -1
        self._run = checked_seed(options.get("run", self._run + 1), "run")
        start = options.get("start")
        starts = None if start is None else checked_vector("start", start, self.scenario.feature_names)[None]
        self._episodes = EpisodeBatch(self.scenario.world, self._bounds, self._seed, [self._run], starts)
        self._is_over = False
        self._camera.note(observations := self._episodes.observations())
        return observations[0], {"seed": self._seed, "run": self._run}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        episodes = under_way(None if self._is_over else self._episodes)
        action = action[()] if isinstance(action, np.ndarray) else action
        if not (isinstance(action, Integral) and 0 <= int(action) < len(self.action_names)):
            raise InputError(
                f"action = {action!r}. Give a whole number from 0 to {len(self.action_names) - 1}, "
                "a place in action_names."
            )
        ((observation,), (reward,), (terminated,), (truncated,)), ended = episodes.take_step(int(action))
        self._camera.note(observation[None])
        info = {}
        if len(ended):
            info["metrics"] = {name: values[0].item() for name, values in episodes.metrics().items()}
            self._is_over = True
        return observation, float(reward), bool(terminated), bool(truncated), info

    def render(self) -> Any:
        episodes = under_way(self._episodes)
        return self._camera.frame(episodes, 0) if self.render_mode else None
