"""Two tanks in series, with levels in cm. The input is the pump's voltage."""

from steadyhold.ops import sqrt


def derivative(state, command, p):
    upper, lower = state
    between = 0.178 * sqrt(2 * 981 * upper)
    return (3.3 * command[0] - between) / 15.5, (between - 0.178 * sqrt(2 * 981 * lower)) / 15.5
