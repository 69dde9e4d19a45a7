"""What can happen to a batch between two steps. An effect acts just after that step's measurement."""

from dataclasses import dataclass

from steadyhold_core.arrays import Floats
from steadyhold_sim.plants.plant import Parameters


@dataclass(frozen=True)
class Kick:
    """A jump in the true features."""

    change: Floats


@dataclass(frozen=True)
class Confine:
    """An actuator gives only between `least` and `most`, whatever is asked of it."""

    input: int
    least: float
    most: float


@dataclass(frozen=True)
class Weaken:
    """An actuator gives `factor` times what it did: in the direction `sign`, or in both if that is 0."""

    input: int
    sign: int
    factor: float


@dataclass(frozen=True)
class Freeze:
    """A sensor repeats its last reading."""

    output: int


@dataclass(frozen=True)
class SetParameters:
    values: Parameters


@dataclass(frozen=True)
class ScaleNoise:
    """The sensor noise, or else the disturbance, becomes `factor` times the scenario's."""

    of_sensors: bool
    factor: float


@dataclass(frozen=True)
class Retarget:
    """The region moves to a new target, for all the runs of a batch."""

    target: Floats


@dataclass(frozen=True)
class Override:
    """This action is commanded in place of the controller's; None hands control back."""

    action: int | None


@dataclass(frozen=True)
class Correct:
    """A controller that learns is told that this is the right action for what it now measures."""

    action: int


Effect = Kick | Confine | Weaken | Freeze | SetParameters | ScaleNoise | Retarget | Override | Correct
