import numpy as np
import pytest
from scipy import special, stats

from steadyhold_core.jit.kernels import kernel
from steadyhold_sim.hardware.noise import SENSOR, Noise, add_gaussian, add_uniform, draw_once, run_keys
from steadyhold_sim.hardware.quantile import quantile_at, tail_depth


@kernel
def fill(noise, keys, draws):
    for step in range(len(draws)):
        add_uniform(noise, 2, False, SENSOR, keys, draws[step], draws[step])
        add_gaussian(noise, SENSOR, keys, draws[step])


def draw(uniform, gaussian, seed=0):
    draws = np.zeros((500, 2, 500))
    fill(Noise(np.full(2, uniform), np.full(2, gaussian)).start(500), run_keys(seed, np.arange(500)), draws)
    return draws


@pytest.mark.parametrize(
    ("sizes", "law"), [((2.0, 0.0), stats.uniform(-2, 4)), ((0.0, 3.0), stats.norm(0, 3))]
)
def test_draws_have_their_law(sizes, law):
    draws = draw(*sizes)
    assert stats.kstest(draws.ravel(), law.cdf).pvalue > 0.001
    assert stats.kstest(draws[:, 0, 0], law.cdf).pvalue > 0.001


def test_draws_are_independent_across_steps_channels_runs_and_seeds():
    draws = draw(1.0, 0.0)
    pairs = [(draws[1:], draws[:-1]), (draws[:, 0], draws[:, 1]), (draws[..., 1:], draws[..., :-1])]
    for one, other in [*pairs, (draws, draw(1.0, 0.0, seed=1))]:
        cells = np.histogram2d(one.ravel(), other.ravel(), bins=16)[0]
        assert stats.chisquare(cells.ravel()).pvalue > 0.001
    # Two runs must not share a course of noise, as they would if keys and steps only added up.
    correlations = np.corrcoef(draws[:, 0].T)[np.triu_indices(500, 1)]
    assert stats.kstest(correlations * np.sqrt(499), "norm").pvalue > 0.001


def test_draws_for_a_run_do_not_depend_on_its_neighbours():
    many = draw_once(run_keys(3, np.arange(100)), 0, 4)
    assert (draw_once(run_keys(3, np.array([57])), 0, 4)[:, 0] == many[:, 57]).all()
    assert stats.kstest(many.ravel(), stats.uniform(-1, 2).cdf).pvalue > 0.001


def test_normal_quantile_matches_scipy():
    tails = np.geomspace(2.0**-40, 0.49, 200)
    for probability in [*tails, *(1 - tails)]:
        assert quantile_at(tail_depth(probability)) == pytest.approx(special.ndtri(probability), abs=1.6e-8)
