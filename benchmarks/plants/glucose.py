"""Bergman's minimal model, in mg/dl, mU/l and minutes. The input is the insulin pump's rate in mU/min."""


def derivative(state, command, p):
    glucose, action, insulin = state
    return (
        -0.003 * (glucose - 250) - action * glucose,
        -0.025 * action + 1.3e-5 * insulin,
        -0.093 * insulin + command[0] / 12,
    )
