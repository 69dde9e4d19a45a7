"""The loop's speed rests on LLVM's vectorizer, which gives up in silence."""

import re

import llvmlite.binding
import numpy as np
import pytest

import steadyhold as sh
from steadyhold_controllers.controller import no_control
from steadyhold_core.jit.kernels import each_lane, kernel
from steadyhold_sim.loop import stages
from steadyhold_sim.loop.batch import Batch

pytestmark = pytest.mark.skipif(
    not llvmlite.binding.get_host_cpu_features().get("avx2"), reason="Other processors weigh loops otherwise."
)


def lane_loops(compiled):
    """How many loops over `each_lane` were vectorized, and how many were not."""
    # Unlike `inspect_llvm`, this has the optimized code of a kernel that came from the disk too.
    code = str(next(iter(compiled.overloads.values())).library._get_module_for_linking())
    nodes = dict(re.findall(r"^(!\d+) = (.*)", code, re.MULTILINE))
    loops = [
        " ".join(nodes[hint] for hint in re.findall(r"!\d+", nodes[loop]))
        for loop in set(re.findall(r"!llvm.loop (!\d+)", code))
    ]
    done = ["isvectorized" in hints for hints in loops if "parallel_accesses" in hints]
    return done.count(True), done.count(False)


@pytest.mark.parametrize("name", ["spinner", "pointing", "attitude", "a user's"])
def test_the_passes_over_lanes_are_vectorized(name, equations):
    scenario = equations("x[1], u[0] - x[0] ** 3") if name == "a user's" else sh.scenario(name)
    sh.simulate(scenario, "none")

    vectorized, scalar = lane_loops(scenario.world.integrator.dynamics.steps_kernel)
    assert vectorized >= 4 and scalar == 0  # Three passes call the plant, and one estimates the error.
    assert_stages_are_vectorized(scenario)


def assert_stages_are_vectorized(scenario):
    lanes = Batch(scenario.world, no_control(scenario.world), 0, [0]).lanes
    for stage in (*stages.acting(lanes, False), *stages.observing(lanes, False)):
        vectorized, scalar = lane_loops(stage)
        assert scalar == 0 and (vectorized or stage.__name__ == "_blank_ended"), stage


def test_so_are_those_for_imperfect_hardware(spinner):
    sensors = {"gaussian": 1e-4, "delay": 0.3, "random_walk": 1e-5, "quantum": 1e-4}
    actuators = {"delay": 0.3, "lag": 0.1, "thrust_error": 0.1, "minimum_impulse": 0.15}
    assert_stages_are_vectorized(spinner.with_overrides({"sensors": sensors, "actuators": actuators}))


def test_a_count_with_a_branch_in_it_keeps_the_promise():
    @kernel
    def double(values, out, is_wanted):
        for lane in each_lane(len(out) if is_wanted else 0):
            out[lane] = 2 * values[lane]

    double(np.ones(3), out := np.zeros(3), True)
    assert out.tolist() == [2, 2, 2]
    assert lane_loops(double)[0] > 0
