"""A 0.1 kg ball under a magnet. The input is the coil's voltage, which rests at 6.264 V."""


def derivative(state, command, p):
    gap, v, current = state
    pull = 0.01 * 0.05 / (0.05 + gap) ** 2
    inductance = 0.02 + 0.01 / (1 + gap / 0.05)
    return (
        v,
        9.81 - 0.01 * v - pull * current**2 / 0.2,
        (command[0] - current + pull * v * current) / inductance,
    )
