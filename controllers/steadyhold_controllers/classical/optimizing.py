"""Setting a law's parameters by CMA-ES on paired runs: to hold, and then to cost least."""

from collections.abc import Callable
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


Rank = tuple[float, float]
Ranking = Callable[[list[Values], int, int], list[Rank]]
"""(candidates, seed, runs)"""


def tuned_parameters(family: Family, runs: int, tries_a_parameter: int) -> Values:
    world, guesses, budget = family.tuning_world, list(family.guesses()), Budget.of(family.world)
    # A law that cannot be made at all should say why; and it is compiled here, not in each thread.
    Batch(world, family.policy(guesses[0]), 0, [0])

    def rank(seed: int, runs: int, values: Values) -> Rank:
        with suppress(InputError):  # Some weights have no regulator.
            return quick_score(world, family.policy(values), seed, budget.runs(runs)).rank
        return np.inf, np.inf

    def ranking(candidates: list[Values], seed: int, runs: int) -> list[Rank]:
        return list(on_threads(partial(rank, seed, runs), candidates, budget.threads))

    def best_of(candidates: list[Values]) -> Values:
        return candidates[np.argmin([objective for _, objective in ranking(candidates, 0, runs)])]

    with task(f"Tuning the {family.kind} law") as report, one_blas_thread():
        start = best_of(guesses)
        search = partial(_search, ranking, runs, budget.scaled(tries_a_parameter * len(start)), report)
        found = [search(start, _WIDE)]
        if slower := family.switching_less(start):  # A wide search would step off the stair that this finds.
            found.append(search(best_of(slower), _NARROW))
    return min(found, key=lambda pair: pair[0])[1]


def _search(
    ranking: Ranking, runs: int, tries: int, report: Callable[[float], None], start: Values, sigma: float
) -> tuple[Rank, Values]:
    from cmaes import CMA

    search = CMA(np.zeros(max(len(start), 2)), sigma=sigma, seed=0)
    generations = max(tries // search.population_size, 1)
    finalists, spreads = [], list[float]()
    for generation in range(_LONGEST * generations):
        # New starts and noise in each generation, shared within it: nothing can be fitted to the noise.
        points = [search.ask() for _ in range(search.population_size)]
        candidates = [_multiplied(start, point) for point in points]
        found = np.minimum([objective for _, objective in ranking(candidates, generation, runs)], 1e30)
        search.tell(list(zip(points, found.tolist(), strict=True)))
        finalists.append((candidates[found.argmin()], _multiplied(start, search.mean)))
        spreads.append(float(np.median(found) - found.min()))
        report(generation / (generation + generations / 2))
        # The search goes on past its usual length only while it is still far from settled.
        if len(spreads) >= 3 and max(spreads[-3:]) < (_FLAT if generation < generations else _RUGGED):
            break
    tried: list[tuple[Rank, Values]] = []
    # The cheapest laws may be at the edge of holding. Then earlier ones get their turn.
    for pairs in (finalists[:-13:-3], finalists[-13::-4]):
        last = [start, *(values for pair in pairs for values in pair)]
        tried += zip(ranking(last, generation + 1, _FINAL_RUNS), last, strict=True)
        (lost, _), _ = best = min(tried, key=lambda pair: pair[0])
        if not lost:
            break
    return best


def _multiplied(values: Values, log_factors: Floats) -> Values:
    """A single parameter has a spare factor, since the optimizer needs two."""
    factors = np.exp(np.clip(log_factors, -_WIDEST_LOG_FACTOR, _WIDEST_LOG_FACTOR)).tolist()
    return {name: value * factor for (name, value), factor in zip(values.items(), factors, strict=False)}
