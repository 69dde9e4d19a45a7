"""How fast each way of giving a plant flies, beside its equations written out.

    uv run python benchmarks/models.py

The plant is the Clohessy-Wiltshire equations, with 6 states and 3 inputs. Times are of the processor, on one thread.
"""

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


PLANTS = {
    "Written out": {"model": written_out},
    "`linear`, or a `StateSpace`": {"model": control.ss(A, B, np.eye(6), 0)},
    "That, sampled": {"model": control.ss(A, B, np.eye(6), 0).sample(1.0)},
    "`nlsys`": {"model": control.nlsys(update, states=6, inputs=3, params={"n": N, "m": 12.0})},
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
    scenarios = [sh.scenario(REST | {"plant": plant}) for plant in PLANTS.values()]
    least = np.min([list(map(seconds, scenarios)) for _ in range(8)], axis=0)
    for name, taken in zip(PLANTS, least, strict=True):
        print(f"| {name} | {RUNS * 1000 / taken / 1e6:.1f} | {least[0] / taken:.2f} |")
