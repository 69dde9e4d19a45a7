"""The Shuttle orbiter on its vernier jets, in degrees. A command of 1 or -1 fires the jets of that axis.

At these rates the axes do not couple: the gyroscopic terms are under a thousandth of the jets'.
"""


def derivative(state, command, p):
    roll, pitch, yaw, roll_rate, pitch_rate, yaw_rate = state
    return (
        roll_rate,
        pitch_rate,
        yaw_rate,
        p.jets[0] * command[0],
        p.jets[1] * command[1],
        p.jets[2] * command[2],
    )
