"""The twelve published or textbook plants, of which five are shipped, and the constraints that their sources give."""

from pathlib import Path

FOLDER = Path(__file__).with_name("plants")
TEXTBOOK = ["boost", "balance", "engine", "swingup", "cruise", "heater"]
TEXTBOOK += ["maglev", "cartpole", "tora", "docking", "hover", "birotor"]
SPACECRAFT = ["spinner", "pointing", "attitude"]
CONSTRAINTS = {
    "cruise": {"holds": "gap >= 10 + 1.4 * speed"},
    "docking": {"holds": "sqrt(vx**2 + vy**2) <= 0.2 + 0.002054 * sqrt(x**2 + y**2)"},
    "engine": {"name": "surge", "avoid": {"flow": [0.497, 0.503], "pressure": [0.650, 0.656]}},
}
