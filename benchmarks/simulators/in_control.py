"""One recorded run in python-control.

The closed loop is one discrete-time system on plain floats, with its noise drawn beforehand as the input and
its metrics taken afterwards. That is several times faster than interconnecting a plant and a controller.
"""

import control
import numpy as np

from simulators import spinner


def simulate(classifier, start, steps, seed):
    tree, torques = classifier.tree_, spinner.TORQUES.tolist()
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    feature, threshold = tree.feature.tolist(), tree.threshold.tolist()
    action_of = classifier.classes_[tree.value[:, 0].argmax(axis=1)].tolist()

    def update(_time, state, noise, _params):
        (x, y, z, _), (nx, ny, nz, dx, dy, dz) = state.tolist(), noise.tolist()
        measured, node = (x + nx, y + ny, z + nz), 0
        while left[node] >= 0:
            node = left[node] if measured[feature[node]] <= threshold[node] else right[node]
        tx, ty, tz = torques[action_of[node]]
        return np.array((*spinner.rk4(x, y, z, tx + dx, ty + dy, tz + dz), action_of[node]))

    system = control.nlsys(update, None, states=4, inputs=6, dt=spinner.DT)
    bounds = np.array([spinner.GYRO_NOISE] * 3 + spinner.DISTURBANCE)[:, None]
    noise = bounds * np.random.default_rng(seed).uniform(-1, 1, (6, steps + 1))
    states = control.input_output_response(
        system, np.arange(steps + 1) * spinner.DT, noise, [*start, 0]
    ).states

    action = states[3].astype(int)
    cost, worst, squares = spinner.judge(states[:3])
    return spinner.metrics(
        cost[:-1].sum() + spinner.ACTION_COSTS[action[1:]].sum(),
        spinner.IMPULSES[action[1:]].sum(),
        np.count_nonzero(np.diff(action)),
        np.count_nonzero(worst <= 1),
        np.flatnonzero(worst > 1).max(initial=-1) + 1,
        worst[spinner.SETTLE_STEP :].max(),
        squares[spinner.SETTLE_STEP :].sum(),
        steps=steps,
    )
