"""How fast each way of giving a plant runs, beside its equations written out.

    uv run python benchmarks/models.py [WORD]

With a word, only the ways whose names have it.
The plant is the Clohessy-Wiltshire equations, with 6 states and 3 inputs. Times are of the processor, on one thread.
"""

import sys
import time

import control
import numpy as np

import steadyhold as sh

N, RUNS = 0.0011, 2048
A = np.eye(6, k=3)
A[3, 0], A[3, 4], A[4, 3], A[5, 2] = 3 * N**2, 2 * N, -2 * N, -(N**2)
B = np.eye(6, 3, -3) / 12


def written_out(state, u, p):
    x, _, z, vx, vy, vz = state
    return vx, vy, vz, 3 * N**2 * x + 2 * N * vy + u[0] / 12, -2 * N * vx + u[1] / 12, -(N**2) * z + u[2] / 12


def update(_time, x, u, params):
    n, m = params["n"], params["m"]
    return np.array(
        [
            *x[3:],
            3 * n**2 * x[0] + 2 * n * x[4] + u[0] / m,
            -2 * n * x[3] + u[1] / m,
            -(n**2) * x[2] + u[2] / m,
        ]
    )


def limited(_time, _state, asked, _params):
    return [1.0 if each > 1 else -1.0 if each < -1 else each for each in asked]


SYSTEM = control.ss(A, B, np.eye(6), 0, name="orbit")
SAMPLED = SYSTEM.sample(1.0)
THRUSTERS = control.nlsys(None, limited, inputs=3, outputs=3, name="thrusters")
PLANTS = {
    "Written out": {"model": written_out},
    "`linear`, or a `StateSpace`": {"model": SYSTEM},
    "That, sampled": {"model": SAMPLED},
    "`nlsys`": {"model": control.nlsys(update, states=6, inputs=3, params={"n": N, "m": 12.0})},
    "`interconnect`, with limits by `if` besides": {"model": control.series(THRUSTERS, SYSTEM)},
    "`step`": {"step": lambda x, u, p: p.A @ x + p.B @ u, "A": SAMPLED.A, "B": SAMPLED.B},
    "`A @ state + B @ command`": {"model": lambda x, u, p: A @ x + B @ u},
    "`p.A @ state + p.B @ command`": {"model": lambda x, u, p: p.A @ x + p.B @ u, "A": A, "B": B},
}
REST = {
    "dt": 1.0,
    "duration": 1000.0,
    "region": {
        "target": [0] * 6,
        "half_width": [1] * 3 + [0.1] * 3,
        "start": [5] * 3 + [0.1] * 3,
        "settle": 300.0,
    },
    "inputs": {name: [-1, 0, 1] for name in ("fx", "fy", "fz")},
    "disturbance": {"uniform": 0.01},
    "sensors": {"uniform": 0.001},
}


def seconds(scenario):
    start = time.process_time()
    sh.campaign(scenario, "none", runs=RUNS, workers=1)
    return time.process_time() - start


if __name__ == "__main__":
    names = [name for name in PLANTS if name == "Written out" or "".join(sys.argv[1:]) in name]
    scenarios = [sh.scenario(REST | {"plant": PLANTS[name]}) for name in names]
    least = np.min([list(map(seconds, scenarios)) for _ in range(8)], axis=0)
    print("| The plant | Million steps a second | Beside its equations |\n|---|---|---|")
    for name, taken in zip(names, least, strict=True):
        print(f"| {name} | {RUNS * 1000 / taken / 1e6:.1f} | {least[0] / taken:.2f} |")
