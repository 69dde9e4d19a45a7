"""What the peers share: the spinner's numbers, and its physics for floats, NumPy arrays and JAX alike."""

import tomllib

import numpy as np

from steadyhold_scenarios.loader import shipped_path

_STATED = tomllib.loads(shipped_path("spinner").read_text("utf-8"))

DT = _STATED["dt"]
STEPS, SETTLE_STEP = round(_STATED["duration"] / DT), round(_STATED["region"]["settle"] / DT)
TARGET, HALF_WIDTH, START = (_STATED["region"][key] for key in ("target", "half_width", "start"))
TORQUES = np.array(list(_STATED["actions"].values()))
DISTURBANCE, GYRO_NOISE = _STATED["disturbance"]["uniform"], _STATED["sensors"]["uniform"]
JX, JY, JZ = _STATED["plant"]["inertia"]
SINK, DRAG = _STATED["plant"]["sink"], _STATED["plant"]["drag"]
ERROR, EDGE, EDGE_FROM = (_STATED["cost"][key] for key in ("error", "edge", "edge_from"))

IMPULSES = np.abs(TORQUES).sum(axis=1)
ACTION_COSTS = _STATED["cost"]["impulse"] * IMPULSES + _STATED["cost"]["effort"] * (TORQUES**2).sum(axis=1)

# Multiplied out, each rate's equation takes four constants. That is fewer operations than Steadyhold spends,
# whose parameters may differ from run to run.
_GX, _GY, _GZ = (JY - JZ) / JX, (JZ - JX) / JY, (JX - JY) / JZ
_XY, _XZ = SINK * JY * (JX - JY) / JX, SINK * JZ * (JX - JZ) / JX
_YZ, _YX = SINK * JZ * (JY - JZ) / JY, SINK * JX * (JY - JX) / JY
_ZX, _ZY = SINK * JX * (JZ - JX) / JZ, SINK * JY * (JZ - JY) / JZ
_DX, _DY, _DZ = DRAG / JX, DRAG / JY, DRAG / JZ


def _slope(x, y, z, ax, ay, az):
    xx, yy, zz = x * x, y * y, z * z
    return (
        _GX * y * z + x * (_XY * yy + _XZ * zz - _DX) + ax,
        _GY * z * x + y * (_YZ * zz + _YX * xx - _DY) + ay,
        _GZ * x * y + z * (_ZX * xx + _ZY * yy - _DZ) + az,
    )


def rk4(x, y, z, tx, ty, tz):
    push, half, sixth = (tx * (1 / JX), ty * (1 / JY), tz * (1 / JZ)), DT / 2, DT / 6
    ax, ay, az = _slope(x, y, z, *push)
    bx, by, bz = _slope(x + half * ax, y + half * ay, z + half * az, *push)
    cx, cy, cz = _slope(x + half * bx, y + half * by, z + half * bz, *push)
    dx, dy, dz = _slope(x + DT * cx, y + DT * cy, z + DT * cz, *push)
    return (
        x + sixth * (ax + 2 * (bx + cx) + dx),
        y + sixth * (ay + 2 * (by + cy) + dy),
        z + sixth * (az + 2 * (bz + cz) + dz),
    )


def judge(rates, xp=np):
    """The cost per second, the worst error and the sum of squared errors, of rates along the first axis."""
    x, y, z = (xp.abs(rate - target) * (1 / HALF_WIDTH) for rate, target in zip(rates, TARGET, strict=True))
    squares = x * x + y * y + z * z
    excess = xp.maximum(x, EDGE_FROM) + xp.maximum(y, EDGE_FROM) + xp.maximum(z, EDGE_FROM) - 3 * EDGE_FROM
    return ERROR * squares + EDGE * excess, xp.maximum(xp.maximum(x, y), z), squares


def metrics(
    cost, impulse, switches, inside, entered, peak, squares, dt=DT, steps=STEPS, settle_step=SETTLE_STEP
):
    """Steadyhold's metrics, from sums over the steps."""
    return {
        "held": entered <= settle_step,
        "cost": cost * dt,
        "impulse": impulse * dt,
        "switches": switches,
        "time_inside": inside / (steps + 1),
        "settling_time": entered * dt,
        "peak_error": peak,
        "rms_error": np.sqrt(squares / (steps - settle_step + 1)),
    }
