"""How a controller does on design runs, whose starts and noise are the same for all. Holding comes first."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.threads import on_threads, stop_if_unwanted
from steadyhold_sim.hardware.noise import run_keys
from steadyhold_sim.loop.batch import LANES, Batch, joined, simulate_runs
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.metrics.tallied import Metrics
from steadyhold_sim.world import World

_SAFE_PEAK = 0.85  # half-widths. A few runs that keep within it make it likely that many are held.
_SAFE_RIPPLE = 0.95  # The same where switching has a price: fewer switchings are bought with ripple.
_SAFE_MARGIN = 0.1  # half-widths from a constraint
_FEWEST_STEPS_WATCHED = 400
_LONGER_STAYS = 20
_PRICE_OF_LOSS = 10.0  # Losing 1% of the runs, or a peak 1% past that, is as bad as 10% more cost.


@dataclass(frozen=True)
class Score:
    metrics: Metrics
    safe_peak: float = _SAFE_PEAK

    @property
    def runs(self) -> int:
        return len(self.metrics["held"])

    @property
    def lost(self) -> Integers:
        return np.flatnonzero(~self.metrics["held"])

    @property
    def cost(self) -> float:
        """The mean, in which diverged runs rank by their number, above any finite cost."""
        return float(np.minimum(self.metrics["cost"], 1e30).mean())

    @property
    def strain(self) -> float:
        """How far runs go past a safe peak or a safe margin, as a mean logarithm. It tells a near miss from a crash."""
        peaks = np.nan_to_num(self.metrics["peak_error"], nan=1e9)
        short = np.clip(_SAFE_MARGIN - self.metrics.get("least_margin", np.inf), 0, 1e9)
        return float((np.log(np.maximum(peaks / self.safe_peak, 1)) + np.log1p(short)).mean())

    @property
    def objective(self) -> float:
        """What a search lowers."""
        return float(np.log(self.cost + 1e-300) + _PRICE_OF_LOSS * (len(self.lost) / self.runs + self.strain))

    @property
    def rank(self) -> tuple[int, float]:
        """What a choice goes by. Lower is better."""
        return len(self.lost), self.objective


def score(world: World, policy: Policy, seed: int, runs: int, threads: int = 1) -> Score:
    work = partial(simulate_runs, world, policy, OFF_SEEDS + seed, should_stop=stop_if_unwanted)
    if threads == 1:
        return Score(work(np.arange(runs)))
    Batch(world, policy, seed, [0])  # Compile once, and not in each thread.
    parts = np.array_split(np.arange(runs), max(runs // LANES, min(threads, runs)))
    return Score(joined(list(on_threads(work, parts, threads))))


def quick_score(world: World, policy: Policy, seed: int, runs: int) -> Score:
    """For a search. The runs are cut short once settled, and their cost is carried on to the end at its last rate.

    A quarter as many more start in corners of the start box, which few draws come near. They count for holding alone.
    """
    region = world.region
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (runs // 4, len(region.start)))
    corners = region.start_centre + region.start * signs
    drawn = world.draw_starts(run_keys(OFF_SEEDS + seed, np.arange(runs)))
    starts = np.vstack([drawn, corners[world.margin(corners) > 1]])
    batch = Batch(world, policy, OFF_SEEDS + seed, range(len(starts)), starts)
    costs = _with_lasting_targets(batch) if world.targets else _carried_on(batch)
    safe_peak = _SAFE_RIPPLE if world.cost.switch.any() else _SAFE_PEAK
    return Score(batch.metrics() | {"cost": np.fmin(costs[:runs], np.inf)}, safe_peak)


def _carried_on(batch: Batch) -> Floats:
    world = batch.world
    settle = world.first_judged_step(world.region.settle)
    watched = min(max(settle * 3 // 4, _FEWEST_STEPS_WATCHED), world.steps - settle)
    batch.advance(settle)
    early = batch.metrics()["cost"]
    batch.advance(watched)
    with np.errstate(invalid="ignore"):
        return np.asarray(
            early + (batch.metrics()["cost"] - early) * (world.steps - settle) / max(watched, 1)
        )


def _with_lasting_targets(batch: Batch) -> Floats:
    """The costs if each target stayed far longer. Otherwise it would pay to sit off one, on the way to the next."""
    world, settled = batch.world, np.zeros(len(batch.runs))
    for first, last in pairwise([0, *(step for step, _ in world.events), world.steps]):
        batch.advance(min(first + world.step_at(world.region.settle), last) - batch.step)
        early = batch.metrics()["cost"]
        batch.advance(last - batch.step)
        with np.errstate(invalid="ignore"):
            settled += batch.metrics()["cost"] - early
    return np.asarray(batch.metrics()["cost"] + _LONGER_STAYS * settled)
