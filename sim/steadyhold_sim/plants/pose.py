"""Which way a built-in craft faces, as rotation matrices from body axes to inertial ones."""

import math

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_sim.plants.attitude import state_of
from steadyhold_sim.plants.plant import Parameters


def about(axis: int, angle: float) -> Floats:
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle)
    matrix[second, first], matrix[first, second] = math.sin(angle), -math.sin(angle)
    return matrix


def angle_between(one: Floats, other: Floats) -> float:
    """Of the least rotation from one pose to the other (rad)."""
    return math.acos(np.clip((np.trace(one.T @ other) - 1) / 2, -1, 1))


def of_quaternion(quaternion: Floats) -> Floats:
    w, x, y, z = quaternion / (np.linalg.norm(quaternion) or 1.0)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * w * cross + 2 * cross @ cross)


def of_attitude_features(features: Floats) -> Floats:
    return of_quaternion(state_of(features)[:4])


def turns(model: str, parameters: Parameters, states: Floats, dt: float) -> Floats:
    """How far the spinner, or the telescope's wheel, turns in each step (rad). No plant keeps these angles."""
    if model == "pointing":
        return np.asarray(states[1:, 2] / parameters["wheel_inertia"] * dt)
    if model != "spinner":
        return np.zeros(len(states) - 1)
    direction = _momentum_direction(parameters, states)
    rate = (states * direction).sum(axis=1)
    swept = (np.diff(np.arctan2(direction[:, 0], direction[:, 1])) + np.pi) % (2 * np.pi) - np.pi
    tilt = 1 - (direction[1:, 2] + direction[:-1, 2]) / 2
    return np.asarray((rate[1:] + rate[:-1]) / 2 * dt + swept * tilt)


def of_spinner(parameters: Parameters, rates: Floats, turn: float) -> Floats:
    """With the angular momentum upright, the rates give two Euler angles; `turn` is precession plus spin."""
    x, y, z = _momentum_direction(parameters, rates[None])[0]
    spin, nutation = math.atan2(x, y), math.atan2(math.hypot(x, y), z)
    return np.asarray(about(2, turn - spin) @ about(0, nutation) @ about(2, spin))


def lean(pose: Floats) -> float:
    """The angle of the body's third axis from upright, whichever end is up (rad)."""
    return math.acos(min(abs(pose[2, 2]), 1.0))


def _momentum_direction(parameters: Parameters, rates: Floats) -> Floats:
    inertia = np.array(parameters["inertia"])
    momentum = rates @ inertia if inertia.ndim == 2 else rates * inertia
    return np.asarray(momentum / np.maximum(np.linalg.norm(momentum, axis=1, keepdims=True), 1e-300))
