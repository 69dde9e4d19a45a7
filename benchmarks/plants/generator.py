"""A synchronous machine on an infinite bus, per unit, with its field's flux. The input is the field voltage."""

from steadyhold.ops import cos, sin


def derivative(state, command, p):
    angle, slip, flux = state
    power = flux * sin(angle) / 0.7
    field = (command[0] - 3.0 * flux + 2.0 * cos(angle)) / 6.0
    return slip, 314.16 / 8 * (0.9 - power) - 0.1 * slip, field
