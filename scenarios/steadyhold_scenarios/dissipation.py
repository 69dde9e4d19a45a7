"""Which of a plant's parameters drain its energy, as far as their names tell."""

import numpy as np

from steadyhold_sim.plants.plant import Parameters

_WORDS = ("sink", "dissip", "coulomb", "visc", "fric", "damp", "drag")


def dissipative(parameters: Parameters) -> list[str]:
    """The names of those that are not zero, the likeliest to matter first."""
    names = (name for word in _WORDS for name in parameters if word in name.lower())
    return [name for name in dict.fromkeys(names) if np.any(parameters[name])]
