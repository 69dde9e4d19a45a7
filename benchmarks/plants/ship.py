"""A tanker that is unstable on a straight course, after Norrbin. Angles are in degrees."""


def derivative(state, command, p):
    heading, turn, rudder = state
    return turn, (0.06 * rudder + turn - 4.0 * turn**3) / 120, command[0]
