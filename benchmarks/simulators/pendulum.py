"""A user's plant: a pendulum, whose angle is from upright."""

from steadyhold.ops import sin


def derivative(state, command, p):
    angle, rate = state
    return rate, p.gravity * sin(angle) - p.friction * rate + command[0]
