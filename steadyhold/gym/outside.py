"""Playing someone else's environment, to log precedents there or to run a recognizer."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import gymnasium
import numpy as np

from steadyhold.design.synthesize import checked_seed
from steadyhold.gym.environment import ScenarioEnv
from steadyhold_controllers.classifier_policies import agents_actions, chooser, is_agent
from steadyhold_controllers.estimator_file import estimator_of
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.progress import task
from steadyhold_core.settings import whole
from steadyhold_recognizer.names import Actions, action_index, generated_names

MOST_UNLIMITED_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class Episodes:
    states: Floats
    """The flattened observation before each step of every episode, in rows."""
    actions: Integers
    """The action taken there."""
    returns: Floats
    """Each episode's sum of rewards."""
    lengths: Integers
    """Each episode's count of steps."""


def play_episodes(
    environment: gymnasium.Env[Any, Any] | str,
    controller: Any,
    episodes: int = 100,
    seed: int = 0,
    *,
    max_episode_steps: int | None = None,
) -> Episodes:
    """Play an environment with discrete actions, or the one with this id. Episode k is reset with `seed + k`.

    `controller` is a recognizer, a model of Stable-Baselines3, or a function from the flattened observation to an
    action's number or name.
    `max_episode_steps` cuts each episode short. Where neither it nor the environment states a limit, an episode
    that goes on for `MOST_UNLIMITED_STEPS` is an error.
    """
    seed = checked_seed(seed)
    whole("episodes", episodes, 1)
    if max_episode_steps is not None:
        whole("max_episode_steps", max_episode_steps, 1)
    states, actions, returns, lengths = [], [], np.zeros(episodes), np.zeros(episodes, np.int64)
    with opened(environment) as env, task("Playing episodes") as report:
        decide, is_limited = player(controller, env), max_episode_steps is not None or _has_limit(env)
        for episode in range(episodes):
            observation, _ = env.reset(seed=seed + episode)
            if hasattr(controller, "reset"):
                controller.reset()
            for step in count(1):
                states.append(np.array(gymnasium.spaces.flatten(env.observation_space, observation), float))
                actions.append(decide(states[-1].copy()))
                observation, reward, terminated, truncated, _ = env.step(actions[-1])
                returns[episode] += float(reward)
                if terminated or truncated or step == max_episode_steps:
                    break
                if step == MOST_UNLIMITED_STEPS and not is_limited:
                    raise InputError(
                        f"Episode {episode} has not ended after {step:,} steps, and the environment has no "
                        "step limit. Give play_episodes one, as max_episode_steps."
                    )
            lengths[episode] = step
            report((episode + 1) / episodes)
    return Episodes(np.array(states), np.array(actions), returns, lengths)


def opened(environment: gymnasium.Env[Any, Any] | str) -> AbstractContextManager[gymnasium.Env[Any, Any]]:
    """One that is made here from its id is closed again."""
    return gymnasium.make(environment) if isinstance(environment, str) else nullcontext(environment)


def _has_limit(env: gymnasium.Env[Any, Any]) -> bool:
    if isinstance(env, gymnasium.wrappers.TimeLimit | ScenarioEnv):
        return True
    return isinstance(env, gymnasium.Wrapper) and _has_limit(env.env)


def player(controller: Any, env: gymnasium.Env[Any, Any]) -> Callable[[Floats], int]:
    space, decide = env.action_space, getattr(controller, "decide", controller)
    if not isinstance(space, gymnasium.spaces.Discrete):
        raise InputError(
            f"The environment's actions are {space}, and a recognizer chooses among a few. Wrap it in "
            "gymnasium.wrappers.TransformAction, with a Discrete action space."
        )
    first, (features, actions) = int(space.start), names_in(env)
    if estimator_of(controller) is not None:
        raise InputError(
            "These rules decide on their estimator's output, which an environment does not give. Run them with "
            "simulate or campaign, or synthesize with estimator.enabled = false."
        )
    if is_agent(controller):
        unflatten = partial(gymnasium.spaces.unflatten, env.observation_space)
        return lambda state: int(agents_actions(controller, unflatten(state)).item())
    is_named = any(hasattr(env.unwrapped, names) for names in ("feature_names", "action_names"))
    if is_named and hasattr(controller, "predict"):
        choose = chooser(controller, features, actions)
        return lambda state: first + int(choose(state[None])[0])
    if not callable(decide):
        raise InputError(f"{controller!r} is not a controller. Give a recognizer or a function.")

    def act(state: Floats) -> int:
        answer = decide(state)
        try:
            return first + action_index(_scalar(answer), actions)
        except InputError as error:
            raise InputError(f"At the state {state.tolist()}: {error}") from None

    return act


def names_in(env: gymnasium.Env[Any, Any]) -> tuple[Sequence[str], Actions]:
    """The features and actions as the environment names them, unless a wrapper has changed their number."""
    space: Any = env.action_space
    inner, width = env.unwrapped, gymnasium.spaces.flatdim(env.observation_space)
    features: Sequence[str] = getattr(inner, "feature_names", ())
    actions: Actions = getattr(inner, "action_names", ())
    if isinstance(inner, ScenarioEnv):
        features, actions = inner.scenario.output_names, inner.scenario.actions
    return (
        features if len(features) == width else generated_names(width),
        actions if len(actions) == space.n else [str(space.start + place) for place in range(space.n)],
    )


def _scalar(answer: Any) -> Any:
    """A comparison's result stands for the action 0 or 1."""
    answer = answer.item() if isinstance(answer, np.ndarray | np.generic) and answer.size == 1 else answer
    return int(answer) if isinstance(answer, int) else answer
