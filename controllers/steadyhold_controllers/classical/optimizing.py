"""Minimizing a controller's mean cost over paired flights, with CMA-ES."""

from contextlib import suppress
from functools import partial

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.classical.switching import SwitchingFamily
from steadyhold_controllers.classical.switching_law import SwitchingLaw
from steadyhold_controllers.synthesis.judging import mean_cost
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, PlantError
from steadyhold_core.progress import task
from steadyhold_core.threads import on_threads, one_blas_thread
from steadyhold_sim.loop.batch import Batch

_RUNS = 64
_FLIGHTS_A_PARAMETER = 100
_WIDEST_LOG_FACTOR = 12.0


def tune_law(family: SwitchingFamily, seed: int) -> SwitchingLaw:
    """Set every parameter of a baseline for the least mean cost."""
    from cmaes import CMA

    world, start = family.world, family.starting_parameters()
    # A law that cannot be made at all should say why; and it is compiled here, not in each thread.
    Batch(world, family.policy(start), 0, [0])
    budget = Budget.of(world)
    flights = budget.scaled(_FLIGHTS_A_PARAMETER * len(start))
    runs = budget.scaled(
        budget.runs(_RUNS)
    )  # Fewer than for one estimate, since each candidate takes as many.

    def parameters(log_factors: Floats) -> dict[str, float]:
        factors = np.exp(np.clip(log_factors, -_WIDEST_LOG_FACTOR, _WIDEST_LOG_FACTOR))
        return {
            name: value * float(factor) for (name, value), factor in zip(start.items(), factors, strict=False)
        }

    def cost(flight_seed: int, count: int, log_factors: Floats) -> float:
        # Some weights have no regulator, or fly where the plant fails.
        with suppress(InputError, PlantError):
            return mean_cost(world, family.policy(parameters(log_factors)), flight_seed, count)
        return np.inf

    search = CMA(np.zeros(max(len(start), 2)), sigma=0.8, seed=seed % 2**32)
    generations = max(flights // search.population_size, 1)
    finalists = []
    with task(f"Tuning the {family.kind} baseline") as report, one_blas_thread():
        for generation in range(generations):
            # New starts and noise in each generation, shared within it: nothing can be fitted to the noise.
            points = [search.ask() for _ in range(search.population_size)]
            costs = list(on_threads(partial(cost, generation, runs), points, budget.threads))
            search.tell(list(zip(points, costs, strict=True)))
            report(generation / generations)
            if generation % 5 == 4 or generation == generations - 1:
                finalists += [points[np.argmin(costs)], search.mean.copy()]
        finalists = finalists[len(finalists) // 3 :]
        costs = list(on_threads(partial(cost, generations, 4 * runs), finalists, budget.threads))
    return SwitchingLaw(family.kind, parameters(finalists[np.argmin(costs)]))
