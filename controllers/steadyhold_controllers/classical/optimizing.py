"""Setting a law's parameters by CMA-ES on paired runs: to hold, and then to cost least."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.classical.family import Family, Values
from steadyhold_controllers.scoring import quick_score
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.progress import task
from steadyhold_core.threads import on_threads, one_blas_thread
from steadyhold_sim.loop.batch import Batch

_FINAL_RUNS = 512
_RUGGED, _LONGEST = 0.03, 3
_FLAT = 5e-4  # The search ends when the better half of three generations differs by less.
_WIDEST_LOG_FACTOR = 12.0
_WIDE, _NARROW = 0.7, 0.1  # The first steps of a search, in the logarithms of the parameters.


def tuned_parameters(family: Family, runs: int, tries_a_parameter: int) -> Values:
    from cmaes import CMA

    world, guesses, budget = family.tuning_world, list(family.guesses()), Budget.of(family.world)
    # A law that cannot be made at all should say why; and it is compiled here, not in each thread.
    Batch(world, family.policy(guesses[0]), 0, [0])

    def rank(seed: int, runs: int, values: Values) -> tuple[float, float]:
        with suppress(InputError):  # Some weights have no regulator.
            return quick_score(world, family.policy(values), seed, budget.runs(runs)).rank
        return np.inf, np.inf

    def objectives(seed: int, candidates: Iterable[Values]) -> list[float]:
        ranks = on_threads(partial(rank, seed, runs), list(candidates), budget.threads)
        return [objective for _, objective in ranks]

    def searched(
        start: Values, sigma: float, report: Callable[[float], None]
    ) -> tuple[tuple[float, float], Values]:
        def parameters(log_factors: Floats) -> Values:
            factors = np.exp(np.clip(log_factors, -_WIDEST_LOG_FACTOR, _WIDEST_LOG_FACTOR)).tolist()
            return {
                name: value * factor for (name, value), factor in zip(start.items(), factors, strict=False)
            }

        search, finalists, spreads = CMA(np.zeros(max(len(start), 2)), sigma=sigma, seed=0), [], list[float]()
        generations = max(budget.scaled(tries_a_parameter * len(start)) // search.population_size, 1)
        for generation in range(_LONGEST * generations):
            # New starts and noise in each generation, shared within it: nothing can be fitted to the noise.
            points = [search.ask() for _ in range(search.population_size)]
            found = np.minimum(objectives(generation, map(parameters, points)), 1e30)
            search.tell(list(zip(points, found.tolist(), strict=True)))
            finalists.append((parameters(points[found.argmin()]), parameters(search.mean)))
            spreads.append(float(np.median(found) - found.min()))
            report(generation / (generation + generations / 2))
            # The search goes on past its usual length only while it is still far from settled.
            if len(spreads) >= 3 and max(spreads[-3:]) < (_FLAT if generation < generations else _RUGGED):
                break
        tried: list[tuple[tuple[float, float], Values]] = []
        # The cheapest laws may be at the edge of holding. Then earlier ones get their turn.
        for pairs in (finalists[:-13:-3], finalists[-13::-4]):
            last = [start, *(values for pair in pairs for values in pair)]
            ranks = on_threads(partial(rank, generation + 1, _FINAL_RUNS), last, budget.threads)
            tried += zip(ranks, last, strict=True)
            if not (best := min(tried, key=lambda pair: pair[0]))[0][0]:
                break
        return best

    with task(f"Tuning the {family.kind} law") as report, one_blas_thread():
        start = guesses[np.argmin(objectives(0, guesses))]
        found = [searched(start, _WIDE, report)]
        if slower := family.switching_less(start):  # A wide search would step off the stair that this finds.
            found.append(searched(slower[np.argmin(objectives(0, slower))], _NARROW, report))
    return min(found, key=lambda pair: pair[0])[1]
