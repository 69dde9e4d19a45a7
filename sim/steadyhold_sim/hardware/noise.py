"""Counter-based noise: a draw is a function of (seed, run, step, channel) and of nothing else.

Run i is therefore the same alone, in a batch, on any worker and under any controller.
"""

from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers, LaneFloats, Words, aligned
from steadyhold_core.jit.arithmetic import multiply_add
from steadyhold_core.jit.kernels import each_lane, fixed, inline, unrolled
from steadyhold_sim.hardware.quantile import quantile_at, tail_depth

# Each source of noise owns a range of channels, so that adding one never changes another's draws.
START, DISPERSION, THRUST, SENSOR, SENSOR_WALK, DISTURBANCE, LOAD = (source << 16 for source in range(7))
_GAUSSIAN = 1 << 15

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

_LOW_HALF = np.uint64(0xFFFFFFFF)
_DRAW_MASK, _UNIT = np.uint64(2**40 - 1), 2.0**-39
_TWO_TO_THE_52_PLUS_ONE = np.uint64(0x4330000000000001)


class Noise(NamedTuple):
    """For each row, the bound of a uniform part and the standard deviation of a Gaussian part."""

    uniform: Floats
    gaussian: Floats

    @property
    def deviation(self) -> Floats:
        return np.sqrt(self.uniform**2 / 3 + self.gaussian**2)

    def start(self, lanes: int) -> "NoiseLanes":
        return NoiseLanes(self.uniform.copy(), self.gaussian.copy(), *aligned(np.ones((2, lanes))))


class NoiseLanes(NamedTuple):
    """A source of noise in a batch under way. Events change its `scale`."""

    uniform: Floats
    gaussian: Floats
    scale: LaneFloats
    depths: Floats  # Room for Gaussian draws half made.

    @property
    def is_scaled(self) -> bool:
        return bool((self.scale != 1).any())


def run_keys(seed: int | Integers, runs: Integers) -> Words:
    """`seed` is one for all runs, or one for each."""
    mixed_seed = _split_mix(np.array(seed, np.uint64, ndmin=1) + _GOLDEN)
    return np.asarray(_split_mix(mixed_seed + runs.astype(np.uint64) * _GOLDEN))


def draw_once(keys: Words, source: int, rows: int) -> Floats:
    """Draw a (rows, lanes) array, uniform in (-1, 1), for what is fixed over a run."""
    salts = _salt(source + np.arange(rows)[:, None])
    return np.asarray(_odd_number(keys, salts) * _UNIT)


def spread(shares: Floats, keys: Words, source: int) -> Floats:
    """Draw a (rows, lanes) array of factors, each row within its share of 1."""
    if not shares.any():
        return np.ones((len(shares), len(keys)))
    return 1 + shares[:, None] * draw_once(keys, source, len(shares))


@inline
def add_uniform(
    noise: NoiseLanes, rows: int, is_scaled: bool, source: int, counters: Words, clean: Floats, out: Floats
) -> None:
    """Write the (rows, lanes) array `clean`, with this step's uniform noise, to `out`, which may be the same array.

    A lane's counter starts at its run's key. The sensors draw first in each step, and move it on.
    """
    for lane in each_lane(len(counters)):
        counter = counters[lane]
        if source == SENSOR:
            counters[lane] = counter = counter + _GOLDEN
        word, scale = hashed(counter), noise.scale[lane] if is_scaled else 1.0
        for row in unrolled(rows):
            out[row, lane] = with_uniform(
                clean[row, lane], word, source + row, fixed(noise.uniform, row), scale
            )


@inline
def with_uniform(clean: float, word: Any, channel: int, bound: float, scale: float) -> Any:
    """`word` is the lane's counter, `hashed`."""
    return multiply_add(_odd_number(word, _salt(channel)), bound * (scale * _UNIT), clean)


@inline
def add_gaussian(noise: NoiseLanes, source: int, counters: Words, out: Floats) -> None:
    for row in range(len(out)):
        deviation, salt, values = noise.gaussian[row], _salt(source + row + _GAUSSIAN), out[row]
        if deviation != 0.0:
            # In one pass the chain of operations is too long for the processor to overlap lanes.
            for lane in each_lane(len(values)):
                probability = multiply_add(_odd_number(hashed(counters[lane]), salt), _UNIT / 2, 0.5)
                noise.depths[lane] = tail_depth(probability)
            for lane in each_lane(len(values)):
                values[lane] += deviation * noise.scale[lane] * quantile_at(noise.depths[lane])


@inline
def _split_mix(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def _salt(channel: Any) -> Any:
    return _split_mix(np.uint64(channel + 1) * _GOLDEN)


@inline
def hashed(counter: Any) -> Any:
    return _halves_multiplied(counter) ^ counter


@inline
def _odd_number(word: Any, salt: Any) -> Any:
    """Hash a word and a salt to within ±1/`_UNIT`. The top bits of a product are not uniform, so they are dropped."""
    # AVX2 cannot convert a 64-bit integer, so the bits go straight into the mantissa of 2⁵². Odd is symmetric.
    bits = np.uint64((_halves_multiplied(word ^ salt) & _DRAW_MASK) | _TWO_TO_THE_52_PLUS_ONE)
    return bits.view(np.float64) - (2.0**52 + 1 / _UNIT)


@inline
def _halves_multiplied(bits: Any) -> Any:
    """Unlike a product of 64-bit numbers, this vectorizes."""
    return (bits & _LOW_HALF) * (bits >> np.uint64(32))
