"""Rules that imitate an agent, taught on the states that they themselves visit (DAgger).

Each round draws linear signals between pairs of the agent's actions, fits a short list on those and the features,
plays it, and has the agent label what it met. Of all the rounds' lists, the one with the best return is kept.
"""

from collections.abc import Sequence
from itertools import combinations, count
from typing import Any

import gymnasium
import numpy as np

from steadyhold.gym.outside import names_in, opened, play_episodes, player
from steadyhold_controllers.synthesis.list_fitting import significant
from steadyhold_controllers.synthesis.local_search import MOST_COLUMNS, ListSearch, binned
from steadyhold_controllers.synthesis.switching_signals import switching_weights
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.settings import whole
from steadyhold_recognizer.rules.boxes import Boxes, readable_face
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal, extend, free_names

_STATES_AN_EPISODE = 150  # So that an episode that drags on weighs no more than another.
_MOST_STATES = 20_000
_PRECEDENTS = 2000
_EDGES = 200
_TRIES = 120
_LEAST_PRICE = 0.001  # A rule must put this share of the states right.
_FINALISTS, _FINAL_ROUNDS = 3, 3


def distill(
    environment: gymnasium.Env[Any, Any] | str,
    agent: Any,
    rules: int = 16,
    *,
    rounds: int = 10,
    episodes: int = 20,
    seed: int = 0,
    feature_names: Sequence[str] | None = None,
    max_episode_steps: int | None = None,
) -> Recognizer:
    """Give at most so many `rules` that play as well as they can by imitating `agent`.

    The agent is anything that `play_episodes` takes, and must decide from the observation alone. Each of the
    `rounds` plays so many `episodes`. The result's `notes` have its `mean_return`, and the `agents_return`.
    """
    for name, value in (("rules", rules), ("rounds", rounds), ("episodes", episodes)):
        whole(name, value, 1)
    seeds, random = count(whole("seed", seed, 0), episodes), np.random.default_rng(seed)
    with opened(environment) as env:
        ask = player(agent, env)
        features, actions = names_in(env)
        if len(features) >= MOST_COLUMNS:
            raise InputError(
                f"An observation has {len(features):,} numbers, and rules take under {MOST_COLUMNS}."
            )
        first = int(getattr(env.action_space, "start", 0))
        numbers = range(first, first + len(actions))
        labels: list[Any] = list(numbers if list(actions) == list(map(str, numbers)) else actions)
        teaching = _Teaching(feature_names or features, labels, rules, random)

        def played(controller: Any, at: int, times: int = 1) -> Any:
            return play_episodes(env, controller, times * episodes, at, max_episode_steps=max_episode_steps)

        log, scored = played(agent, next(seeds)), []
        for _ in range(rounds):
            some = np.split(log.states, np.cumsum(log.lengths)[:-1])
            states = np.vstack([random.permutation(each)[:_STATES_AN_EPISODE] for each in some])
            candidate = teaching.learn(states, np.array([ask(state.copy()) - first for state in states]))
            log = played(candidate, next(seeds))
            scored.append((log.returns.mean(), candidate))
        # A round's few episodes flatter the luckiest list, so the best few meet on the same fresh ones.
        finalists = [each for _, each in sorted(scored, key=lambda pair: -pair[0])[:_FINALISTS]]
        at = next(seeds)
        best = max(finalists, key=lambda each: played(each, at, _FINAL_ROUNDS).returns.mean())
        at += _FINAL_ROUNDS * episodes
        for name, controller in (("mean_return", best), ("agents_return", agent)):
            best.notes[name] = float(played(controller, at).returns.mean())
    return best


class _Teaching:
    """All that the agent has labelled so far."""

    def __init__(
        self, features: Sequence[str], labels: list[Any], rules: int, random: np.random.Generator
    ) -> None:
        self._features, self._labels, self._rules, self._random = features, labels, rules, random
        self._states: Floats = np.empty((0, len(features)))
        self._actions: Integers = np.empty(0, np.int64)

    def learn(self, states: Floats, actions: Integers) -> Recognizer:
        kept = self._random.permutation(len(self._actions) + len(actions))[:_MOST_STATES]
        self._states = states = np.vstack([self._states, states])[kept]
        self._actions = actions = np.append(self._actions, actions)[kept]
        labels = np.array(self._labels)[actions[:_PRECEDENTS]]
        blank = Recognizer().with_precedents(states[:_PRECEDENTS], labels, feature_names=self._features)
        signals = self._signals()
        columns = extend(states, signals)
        edges = [_edges(column) for column in extend(blank.precedents.states, signals).T]
        regret = np.array(self._labels)[actions, None] != np.array(blank.labels)
        bins, upper = binned(edges, columns), np.full((1, columns.shape[1]), np.inf)
        search = ListSearch(edges, bins, bins, 0, regret / len(states))
        boxes, price = Boxes(-upper, upper, regret.sum(axis=0).argmin()[None]), _LEAST_PRICE
        for _ in range(2):
            boxes = search.improved(boxes, price, _TRIES, self._random)
        while len(boxes.actions) > self._rules:
            price *= 1.4
            boxes = search.improved(boxes, price, _TRIES // 10, self._random)
        return blank.with_any_boxes(boxes, signals)

    def _signals(self) -> list[LinearSignal]:
        """Between each two actions, and each and the rest; the commonest first."""
        actions, centred = self._actions, self._states - self._states.mean(axis=0)
        spread, counts = centred.std(axis=0), np.bincount(actions)
        taken = [action for action in np.argsort(-counts).tolist() if counts[action]]
        sides = [(one, [other]) for one, other in combinations(taken, 2)]
        sides += [(one, [other for other in taken if other != one]) for one in taken if len(taken) > 2]
        names = free_names(self._features)
        signals = []
        for one, others in sides[: MOST_COLUMNS - len(spread)]:
            rows = np.isin(actions, [one, *others])
            regret = ((actions[rows] == one)[:, None] != [True, False]).astype(float)
            (weights,) = switching_weights(regret, centred[rows], np.array([[1.0], [-1.0]]), self._random)
            if np.count_nonzero(weights) > 1:
                lead = weights[np.abs(weights * spread).argmax()]
                signals.append(LinearSignal(next(names), [significant(weight / lead) for weight in weights]))
        return signals


def _edges(values: Floats) -> Floats:
    """Short decimals, one between each two quantiles."""
    quantiles = np.unique(np.quantile(values, np.linspace(0, 1, _EDGES)))
    return np.unique(np.array(list(map(readable_face, quantiles[:-1], quantiles[1:])), float))
