"""A rigid body with an energy sink, seen through its body rates."""

from dataclasses import replace
from typing import Any

from steadyhold_core.jit.disk_cache import source_digest
from steadyhold_core.jit.kernels import inline
from steadyhold_sim.plants.plant import Plant, Vector


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def gyroscopic(omega: Vector, inertia: Vector) -> Vector:
    """H × ω, with H = Jω. Each rate appears once in each component, which keeps intervals tight."""
    (wx, wy, wz), (jx, jy, jz) = omega, inertia
    return (jy - jz) * wy * wz, (jz - jx) * wz * wx, (jx - jy) * wx * wy


@inline
def derivative(omega: Vector, torque: Vector, p: Any) -> Vector:
    """Angular acceleration (rad/s²) from dH/dt = H × ω + α H × (H × ω) − cω + τ.

    All vectors are in principal body axes: `omega` in rad/s, `torque` in N·m, `p.inertia` in kg·m². The
    sink α = `p.sink` keeps |H| and drains energy at the rate α|H × ω|²; the drag c = `p.drag` is in N·m·s.
    """
    (wx, wy, wz), (jx, jy, jz) = omega, p.inertia
    coupling = gyroscopic(omega, p.inertia)
    sink = cross((p.sink * jx * wx, p.sink * jy * wy, p.sink * jz * wz), coupling)
    # The reciprocals are shared by the four stages of a step, and division is slow.
    return (
        (coupling[0] + sink[0] - p.drag * wx + torque[0]) * (1.0 / jx),
        (coupling[1] + sink[1] - p.drag * wy + torque[1]) * (1.0 / jy),
        (coupling[2] + sink[2] - p.drag * wz + torque[2]) * (1.0 / jz),
    )


@inline
def _symmetric_product(diagonal: Vector, off: Vector, v: Vector) -> Vector:
    (xx, yy, zz), (yz, xz, xy), (x, y, z) = diagonal, off, v
    return xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z


@inline
def gyroscopic_in_any_axes(omega: Vector, inertia: Any) -> Vector:
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = inertia
    return cross(_symmetric_product((xx, yy, zz), (yz, xz, xy), omega), omega)


@inline
def derivative_in_any_axes(omega: Vector, torque: Vector, p: Any) -> Vector:
    """As `derivative`, where `p.inertia` is a matrix. Only its upper triangle is read, so dispersed it is symmetric."""
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = p.inertia
    momentum = _symmetric_product((xx, yy, zz), (yz, xz, xy), omega)
    coupling = cross(momentum, omega)
    sink = cross(momentum, coupling)
    net = (
        coupling[0] + p.sink * sink[0] - p.drag * omega[0] + torque[0],
        coupling[1] + p.sink * sink[1] - p.drag * omega[1] + torque[1],
        coupling[2] + p.sink * sink[2] - p.drag * omega[2] + torque[2],
    )
    cofactors = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    off = xy * xz - xx * yz, xy * yz - yy * xz, xz * yz - zz * xy
    x, y, z = _symmetric_product(cofactors, off, net)
    scale = 1.0 / (xx * cofactors[0] + xy * off[2] + xz * off[1])
    return scale * x, scale * y, scale * z


SPINNER = Plant("spinner", source_digest(__name__), derivative, states=("wx", "wy", "wz"))
SPINNER_IN_ANY_AXES = replace(SPINNER, key=f"{SPINNER.key} in any axes", derivative=derivative_in_any_axes)
