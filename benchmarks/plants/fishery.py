"""Prey and predators in a cycle, in thousands of tonnes and years. Only the predators are fished."""


def derivative(state, command, p):
    prey, predators = state
    eaten = p.attack * prey * predators / (40 + prey)
    return 1.2 * prey * (1 - prey / 200) - eaten, 0.5 * eaten - (0.2 + command[0]) * predators
