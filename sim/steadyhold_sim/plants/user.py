"""A user's function as a plant, under a key that changes whenever the plant does."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.errors import PlantError
from steadyhold_sim.goal import Region
from steadyhold_sim.plants.plant import Parameters, Plant, Probes, Snapshot, is_undefined
from steadyhold_sim.plants.snapshot import snapshot_of
from steadyhold_sim.plants.tracing import written_out

_PROBES = 96


def user_plant(
    plant: Plant,
    function: Callable[..., Any],
    parameters: Parameters,
    used: Mapping[str, Flags],
    region: Region,
    commands: Floats,
) -> Plant:
    """Add to `plant` a snapshot of its `function` for numba, and to its key that snapshot and what it computes.

    Of a matrix among the parameters, only the entries that are `used` can be other than zero.
    """
    states = np.vstack([region.typical(_PROBES // 2), region.spread(_PROBES // 2, 1.5 * region.envelope)])
    inputs = np.resize(commands, (_PROBES, commands.shape[1]))
    shares = np.linspace(0.5, 1.1, 3 * _PROBES // 8)  # As lag or a disturbance may make of a command.
    inputs[_PROBES // 4 :: 2] *= shares[:, None]
    probes, again = (
        probe(plant, states[order], inputs[order], parameters) for order in (np.s_[:], np.s_[::-1])
    )
    # A solver that starts from its last answer may differ in the last digits.
    differs = ~np.isclose(probes.rates, again.rates[::-1], rtol=1e-6, atol=0, equal_nan=True).all(axis=1)
    if differs.any():
        row = differs.argmax()
        raise PlantError(
            f"{plant.name} gave {probes.rates[row].tolist()} and then {again.rates[::-1][row].tolist()} at "
            f"{plant.describe(states[row], inputs[row])}. It is called for many runs in no set order, so it must "
            "depend on its arguments alone. Make what it remembers a state, and put noise under [disturbance]."
        )
    copy, code_key = snapshot_of(function)
    try:
        equations = written_out(function, states.shape[1], inputs.shape[1], parameters, used)
    except Exception:  # It loops on a value, or calls what takes only numbers.
        equations = None
    entries = [flags.tolist() for flags in used.values()]
    key = hashlib.sha256(f"{plant.key} {code_key} {plant.is_map} {entries}".encode() + probes.rates.tobytes())
    return replace(plant, key=key.hexdigest(), snapshot=Snapshot(copy, code_key, probes, equations))


def probe(plant: Plant, states: Floats, commands: Floats, parameters: Parameters) -> Probes:
    rates, undefined = np.full(states.shape, np.nan), np.zeros(len(states), bool)
    for row, (state, command) in enumerate(zip(states, commands, strict=True)):
        try:
            rates[row] = plant.slope(state.copy(), command.copy(), parameters)
        except Exception as error:  # If a run gets here, it reports that with its step.
            undefined[row] = is_undefined(error)
    return Probes(states, commands, parameters, rates, undefined)
