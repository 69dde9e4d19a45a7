"""A 1000 kg trolley with 500 kg on a 6 m rope. The input is the drive's force."""

from steadyhold.ops import cos, sin


def derivative(state, command, p):
    x, v, swing, rate = state
    s, c = sin(swing), cos(swing)
    push = (command[0] - 100 * v + 500 * s * (9.81 * c + 6 * rate**2)) / (1000 + 500 * s**2)
    return v, push, rate, -(push * c + 9.81 * s) / 6
