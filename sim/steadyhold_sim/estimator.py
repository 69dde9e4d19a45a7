"""What stands between the sensors and a controller: a fixed-gain filter and a predictor, as plain matrices."""

from dataclasses import dataclass

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_sim.goal import Region

MOST_PREDICTED_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Estimator:
    """At step k, with the readings y, the earlier commands u and the present target r:

        z = drift + transition z + drive u[k - 1 - delay]
        z = z + gain (-resting_output + y - observation z)      if k is a multiple of `period`
        seen = offset + retarget (r - target) + readout z + history[0] u[k - 1] + history[1] u[k - 2] + ...

    At step 0, z is `start`, corrected with `first_gain`, and every earlier command is the idle one. The next `wait`
    steps leave z as it is, since a late sensor still shows the start. Each sum runs from left to right, with no
    fused operations, so that exported C gives the same bits.

    What is seen is `names`: each feature, as it will be when this step's command takes effect and shifted as if the
    target had not moved; then the resting level of each of `rest_inputs`, and the last of each of `last_inputs`.
    """

    dt: float
    features: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    actions: tuple[str, ...]
    commands: Floats
    idle: int
    """These three are for an export, which has no scenario to ask."""
    target: Floats
    start: Floats
    drift: Floats
    transition: Floats
    drive: Floats
    resting_output: Floats
    observation: Floats
    first_gain: Floats
    gain: Floats
    offset: Floats
    retarget: Floats
    readout: Floats
    history: Floats
    delay: int
    wait: int
    period: int
    wraps: Flags
    """The features that are brought within π of `target`."""
    output_wraps: Flags
    """The outputs whose innovation is brought within π of 0."""
    rest_reach: Floats
    """For each input, how far loads and targets may move its resting level. It is 0 where they cannot."""
    dwell: Integers
    """For each input, the least steps between its changes. In a simulation the actuators see to that."""
    shows_last: Flags
    """For each input, whether its last level is seen."""

    @property
    def filters(self) -> bool:
        """If not, it passes the readings on, beside the last commands."""
        return bool(self.transition.any())

    @property
    def depth(self) -> int:
        """How many earlier commands it keeps."""
        return self.delay + 1

    @property
    def rest_inputs(self) -> Integers:
        return np.flatnonzero(self.rest_reach)

    @property
    def last_inputs(self) -> Integers:
        return np.flatnonzero(self.shows_last)

    @property
    def rest_columns(self) -> slice:
        return slice(len(self.features), len(self.features) + len(self.rest_inputs))

    @property
    def last_columns(self) -> slice:
        return slice(self.rest_columns.stop, len(self.offset))

    @property
    def names(self) -> tuple[str, ...]:
        rests = (f"rest_{self.inputs[row]}" for row in self.rest_inputs)
        return (*self.features, *rests, *(f"last_{self.inputs[row]}" for row in self.last_inputs))

    def region_among(self, region: Region) -> Region:
        """The region among all of `names`. What is not a feature is free."""
        lasts, reach = self.commands[:, self.last_inputs], self.rest_reach[self.rest_inputs]
        radius = np.ptp(lasts, axis=0) / 2
        middle = np.append(self.offset[self.rest_columns], lasts.min(axis=0) + radius)
        return region.extended(middle, np.append(reach, radius), np.append(1.5 * reach, radius))

    def offset_for(self, shift: Floats) -> Floats:
        """`offset`, for a target that has moved by `shift`."""
        total = self.offset.copy()
        for weights, moved in zip(self.retarget.T, shift, strict=True):
            total += weights * moved
        return total

    def __str__(self) -> str:
        names = self.names
        words = [f"{', '.join(self.features)}: estimated from {', '.join(self.outputs)} and the commands"]
        if not self.filters:
            words = [f"{', '.join(self.features)}: as measured"]
        if self.delay:
            words[0] += f", and predicted {self.delay * self.dt:g} s ahead of the reading"
        if rests := names[self.rest_columns]:
            words.append(f"{', '.join(rests)}: the level that holds the target against the estimated load")
        if lasts := names[self.last_columns]:
            words.append(f"{', '.join(lasts)}: the level last commanded")
        return "\n".join(words)
