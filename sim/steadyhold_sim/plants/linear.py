"""The linear plant, x′ = A x + B u, or the map x ← A x + B u."""

import hashlib

import numpy as np

from steadyhold_core.arrays import Flags
from steadyhold_core.jit.kernels import inline
from steadyhold_sim.plants.plant import Plant
from steadyhold_sim.plants.tracing import function_of


def linear_plant(states: tuple[str, ...], in_a: Flags, in_b: Flags, is_map: bool) -> Plant:
    """Written out with only the entries of `p.A` and `p.B` that are flagged. The others must stay zero."""
    sums = [
        [f"p.A[{row}][{column}] * state[{column}]" for column in np.flatnonzero(in_a[row])]
        + [f"p.B[{row}][{column}] * command[{column}]" for column in np.flatnonzero(in_b[row])]
        for row in range(len(states))
    ]
    results = "".join(f"{' + '.join(terms) or '0.0'}, " for terms in sums)
    source = f"def equations(state, command, p):\n    return ({results})"
    key = hashlib.sha256(f"{source} {is_map}".encode()).hexdigest()
    return Plant("linear", key, inline(function_of(source)), states, is_map=is_map)
