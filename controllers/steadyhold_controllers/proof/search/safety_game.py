"""The safety game on a grid: the actions that, from a whole cell, let the loop stay in a box and keep its constraints.

It is the greatest fixed point that SCOTS solves for, on the proof's own enclosures. Nothing here is trusted.
"""

from itertools import product

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.images import advance, closed_loop
from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.progress import task
from steadyhold_sim.world import World

_CELLS_A_SIDE = {1: 4096, 2: 256, 3: 40, 4: 16}


class SafetyGame:
    """Its cells are of readings, less their bias. `is_safe` is indexed [cell, action]."""

    def __init__(self, world: World, domain: Floats) -> None:
        features, error = domain.shape[1], np.outer([-1, 1], world.sensors.error_bound)
        self._shape = (_CELLS_A_SIDE[features],) * features
        self.domain, self._width = domain, np.ptp(domain, axis=0) / self._shape
        places = np.indices(self._shape).reshape(features, -1).T
        self.cells = self.domain[0] + np.stack([places, places + 1], axis=1) * self._width
        states, actions = np.clip(self.cells + error, *domain), len(world.commands)
        self.is_safe, pairs, spans = np.empty((len(states), actions), bool), [], []
        with task("Solving the safety game") as report:
            for action in range(actions):
                everywhere = np.full((1, features), np.inf)
                always = DecisionList(-everywhere, everywhere, np.array([action]))
                images, leaves = advance(closed_loop(world, always, domain, is_approach=True), states, 1)
                self.is_safe[:, action] = ~leaves
                pairs.append(images.owners * actions + action)
                # An image that only touches a cell's face does not enter it.
                spans.append(self._places(images.boxes + error + np.outer([1e-6, -1e-6], self._width)))
                report(action / actions)
            self._shrink(np.concatenate(pairs), np.concatenate(spans))

    def unsafe_at(self, states: Floats) -> Flags:
        """The actions (columns) that lose the game, where another wins it."""
        is_safe = self.is_safe[np.ravel_multi_index(tuple(self._places(states).T), self._shape)]
        return np.asarray(~is_safe & is_safe.any(axis=1, keepdims=True))

    def _places(self, states: Floats) -> Integers:
        return np.asarray(np.clip((states - self.domain[0]) // self._width, 0, self._shape[0] - 1), np.int64)

    def _shrink(self, pairs: Integers, spans: Integers) -> None:
        """Strike out each pair of a cell and an action whose span of cells holds a lost one, until there is none."""
        features, lost = len(self._shape), 0
        corners = np.array(list(product((0, 1), repeat=features)))
        signs = (-1) ** (features - corners.sum(axis=1))
        places = spans[:, corners, np.arange(features)] + corners
        places = np.ravel_multi_index(tuple(places.T), np.add(self._shape, 1))
        while (is_lost := ~self.is_safe.any(axis=1)).sum() > lost:
            # A summed-area table counts those in any span from its corners.
            lost, counts = is_lost.sum(), np.pad(is_lost.reshape(self._shape), (1, 0)).astype(np.int32)
            for axis in range(features):
                counts = counts.cumsum(axis, np.int32)
            is_struck = signs @ counts.ravel()[places] > 0
            self.is_safe.ravel()[pairs[is_struck]] = False
            pairs, places = pairs[~is_struck], places[:, ~is_struck]
