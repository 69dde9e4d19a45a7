"""Calling a user's function on the states of many runs at once, where that gives what it gives for each."""

from collections.abc import Callable
from functools import partial

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_sim.plants.plant import Parameters, Plant, Probes, flattened, named, unflattened

_AGREEMENT = 1e-9
_LARGE_BATCH = 1024  # A sum over all the lanes may pass a threshold only in a large batch.


class NotOnArraysError(Exception):
    """The message says what the function does when it is given arrays."""


def array_rates(plant: Plant, probes: Probes, dispersed: bool) -> Callable[[Floats, Floats, Floats], Floats]:
    """The rates for columns of states, commands and flattened parameters; NaN where the function raises."""
    usable = np.isfinite(probes.rates).all(axis=1)
    states, commands, like = probes.states[usable].T, probes.commands[usable].T, probes.parameters
    shape = len(flattened(like)), states.shape[1]
    parameters = flattened(like)[:, None] * (
        1 + 0.01 * dispersed * np.random.default_rng(0).uniform(-1, 1, shape)
    )
    call = partial(_call, plant, like, dispersed)
    expected = _one_by_one(plant, like, states, commands, parameters)
    lanes = np.flatnonzero(np.isfinite(expected).all(axis=0))
    if len(lanes) < 2:
        raise NotOnArraysError("it gives no numbers near the region")
    allowed = _AGREEMENT * (np.abs(expected) + np.median(np.abs(expected[:, lanes]), axis=1, keepdims=True))
    for size in (_LARGE_BATCH, len(states) + 1, max(len(states), 2)):
        tried = np.resize(lanes, size)
        try:
            found = call(states[:, tried], commands[:, tried], parameters[:, tried])
        except Exception as error:
            raise NotOnArraysError(f"it then raises {type(error).__name__}: {str(error)[:100]}") from None
        if not (np.abs(found - expected[:, tried]) <= allowed[:, tried]).all():
            raise NotOnArraysError("it then mixes the runs, as a sum or a norm with no axis=0 does")

    def rates(states: Floats, commands: Floats, parameters: Floats) -> Floats:
        if states.shape[1] == 1:
            return _one_by_one(plant, like, states, commands, parameters)
        try:
            return call(states, commands, parameters)
        except Exception:  # One lane may have left a table's range.
            halves = (np.array_split(values, 2, axis=1) for values in (states, commands, parameters))
            return np.hstack(list(map(rates, *halves)))

    return rates


@np.errstate(all="ignore")
def _call(
    plant: Plant, like: Parameters, dispersed: bool, states: Floats, commands: Floats, parameters: Floats
) -> Floats:
    # It gets copies, since `x += 1` changes an array where it would not change a number.
    p = named(unflattened(parameters.copy() if dispersed else parameters[:, 0], like))
    rates = np.empty(states.shape)
    for row, values in zip(rates, plant.derivative(states.copy(), commands.copy(), p), strict=True):
        row[:] = values
    return rates


def _one_by_one(
    plant: Plant, like: Parameters, states: Floats, commands: Floats, parameters: Floats
) -> Floats:
    rates = np.empty(states.shape)
    for lane in range(states.shape[1]):
        own = unflattened(parameters[:, lane], like)
        try:
            rates[:, lane] = plant.slope(states[:, lane].copy(), commands[:, lane].copy(), own)
        except Exception:
            rates[:, lane] = np.nan
    return rates
