"""One axis of a space telescope, with a reaction wheel and unloading thrusters."""

from typing import Any

from steadyhold_core.jit.disk_cache import source_digest
from steadyhold_core.jit.kernels import inline
from steadyhold_sim.plants.operations import clip
from steadyhold_sim.plants.plant import Plant, Vector

_STICTION_SPEED = 1.0  # rad/s; Coulomb friction ramps up over this speed, so that the flow is continuous
_LIMITER_RATE = 0.5  # 1/s; how fast the drive's speed limiter closes on the limit


@inline
def derivative(state: Vector, torque: Vector, p: Any) -> Vector:
    """The state is the body's angle (rad) and rate (rad/s), and the wheel's momentum relative to it (N·m·s).

    `torque` (N·m) is the motor's on the wheel, which turns the body the other way, then the thrusters' on
    the body. `p.inertia` includes the wheel's. `p.brake` (1/s) is zero until the wheel seizes.
    """
    _angle, rate, momentum = state
    speed = momentum * (1.0 / p.wheel_inertia)
    motor = clip(
        torque[0],
        -_LIMITER_RATE * (p.momentum_limit + momentum),
        _LIMITER_RATE * (p.momentum_limit - momentum),
    )
    friction = p.viscous * speed + p.coulomb * clip(speed / _STICTION_SPEED, -1.0, 1.0) + p.brake * momentum
    on_wheel = motor - friction
    acceleration = (torque[1] + p.solar_torque - on_wheel) * (1.0 / (p.inertia - p.wheel_inertia))
    return rate, acceleration, on_wheel - p.wheel_inertia * acceleration


POINTING = Plant(
    "pointing", source_digest(__name__), derivative, ("angle", "rate", "momentum"), seizure={"brake": 0.1}
)
