"""The spinner's body on three axes, with its attitude as a quaternion."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.jit.disk_cache import source_digest
from steadyhold_core.jit.kernels import inline
from steadyhold_sim.plants import spinner
from steadyhold_sim.plants.operations import sqrt, where
from steadyhold_sim.plants.plant import Plant, Vector


@inline
def derivative(state: Vector, torque: Vector, p: Any) -> Vector:
    """The state is a scalar-first Hamilton quaternion, from body to inertial axes, and the body rates (rad/s)."""
    omega = state[4], state[5], state[6]
    return _motion(state, spinner.derivative(omega, torque, p), spinner.gyroscopic(omega, p.inertia), p)


@inline
def derivative_in_any_axes(state: Vector, torque: Vector, p: Any) -> Vector:
    omega = state[4], state[5], state[6]
    coupling = spinner.gyroscopic_in_any_axes(omega, p.inertia)
    return _motion(state, spinner.derivative_in_any_axes(omega, torque, p), coupling, p)


@inline
def _motion(state: Vector, acceleration: Vector, coupling: Vector, p: Any) -> Vector:
    (qw, qx, qy, qz, wx, wy, wz), (ax, ay, az), (gx, gy, gz) = state, acceleration, coupling
    # The sink moves H through the body. H is fixed in space, so it is the body that turns, at α H × ω.
    rx, ry, rz = wx + p.sink * gx, wy + p.sink * gy, wz + p.sink * gz
    return (
        -0.5 * (qx * rx + qy * ry + qz * rz),
        0.5 * (qw * rx + qy * rz - qz * ry),
        0.5 * (qw * ry + qz * rx - qx * rz),
        0.5 * (qw * rz + qx * ry - qy * rx),
        ax,
        ay,
        az,
    )


@inline
def features(state: Vector) -> Vector:
    """2 sin(θ/2) along the axis of the shorter rotation (roll, pitch and yaw while θ is small), then the rates."""
    qw, qx, qy, qz, wx, wy, wz = state
    scale = where(qw < 0.0, -2.0, 2.0) / sqrt(qw * qw + qx * qx + qy * qy + qz * qz)
    return scale * qx, scale * qy, scale * qz, wx, wy, wz


def state_of(features: Floats) -> Floats:
    vector = features[:3] / 2
    vector = vector / np.maximum(np.linalg.norm(vector, axis=0), 1.0)
    scalar = np.sqrt(np.maximum(1.0 - (vector**2).sum(axis=0, keepdims=True), 0.0))
    return np.concatenate([scalar, vector, features[3:]])


def _in_features(derivative: Callable[..., Vector], features: Vector, torque: Vector, p: Any) -> Vector:
    """Short of half a turn, the first three features are twice the quaternion's vector part."""
    x, y, z, wx, wy, wz = features
    state = sqrt(1 - (x * x + y * y + z * z) / 4), x / 2, y / 2, z / 2, wx, wy, wz
    _, qx, qy, qz, ax, ay, az = derivative(state, torque, p)
    return 2 * qx, 2 * qy, 2 * qz, ax, ay, az


ATTITUDE = Plant(
    "attitude",
    source_digest(__name__),
    derivative,
    ("qw", "qx", "qy", "qz", "wx", "wy", "wz"),
    features,
    state_of,
    feature_derivative=partial(_in_features, derivative),
)
ATTITUDE_IN_ANY_AXES = replace(
    ATTITUDE,
    key=f"{ATTITUDE.key} in any axes",
    derivative=derivative_in_any_axes,
    feature_derivative=partial(_in_features, derivative_in_any_axes),
)
