"""Six storeys of 100 t that sway after an earthquake. Two actuators push on the third floor and the roof, in kN."""


def storey(below, here, above, speed, push):
    return 900 * (below - 2 * here + above) - 0.05 * speed + push / 100


def derivative(state, command, p):
    x1, x2, x3, x4, x5, x6, v1, v2, v3, v4, v5, v6 = state
    middle, roof = command
    return (
        *(v1, v2, v3, v4, v5, v6),
        storey(0.0, x1, x2, v1, 0.0),
        storey(x1, x2, x3, v2, 0.0),
        storey(x2, x3, x4, v3, middle),
        storey(x3, x4, x5, v4, 0.0),
        storey(x4, x5, x6, v5, 0.0),
        storey(x5, x6, x6, v6, roof),
    )
