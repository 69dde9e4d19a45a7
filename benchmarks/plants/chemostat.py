"""A culture that its own food inhibits, in g/l and hours. The target is on the unstable branch."""


def derivative(state, command, p):
    biomass, substrate = state
    (dilution,) = command
    growth = 0.53 * substrate / (0.12 + substrate + 0.4545 * substrate**2)
    return (growth - dilution) * biomass, dilution * (4.0 - substrate) - growth * biomass / 0.4
