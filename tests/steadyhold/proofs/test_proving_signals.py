"""Proofs of rules that test signals."""

from dataclasses import replace

import numpy as np
import pytest

import steadyhold as sh
from benchmarks.pushing import steps_outside
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.proof.trusted.certificate import controller_digest, formulas
from steadyhold_controllers.proof.trusted.checker import fault_in

BANDS = {"torque": ([-0.06, -0.006, 0.006, 0.06], ["hard right", "right", "coast", "left", "hard left"])}


@pytest.fixture
def scenario(pendulum):
    return sh.scenario(pendulum)


@pytest.mark.parametrize("signal", ["angle + 0.3 * rate", "sin(angle) + 0.3 * rate"])
def test_five_rules_on_one_signal_are_proved_and_the_worst_noise_stays_in_the_set(scenario, banded, signal):
    rules = banded(scenario, {"s": signal}, BANDS)
    proof = sh.prove(scenario, rules, budget=50_000)
    assert proof.holds and proof.region_share > 0.5 and proof.start_share == 1
    assert steps_outside(proof, rules, runs=1000, steps=100) == (100_000, 0)


def test_a_certificate_is_for_its_own_signals(scenario, banded):
    rules, other = (banded(scenario, {"s": f"angle {sign} 0.3 * rate"}, BANDS) for sign in "+-")
    proof = sh.prove(scenario, rules, reach=False, budget=20_000)
    proof.save("s.cert")
    checked = sh.check_certificate(scenario, rules, "s.cert")
    assert checked.holds and checked.certificate.signals == ("x0 + 0.3 * x1",)
    assert "other signals" in sh.check_certificate(scenario, other, "s.cert").reason
    flat = controller_for(scenario, other).decision_list()
    forged = replace(proof.certificate, signals=formulas(flat), controller=controller_digest(flat))
    assert "may leave" in fault_in(forged, scenario.world, flat)


def test_no_cell_is_proved_in_which_a_signal_may_have_no_value(scenario, banded):
    # The last term adds nothing, but has no value in a sliver of the region that no precedent is in.
    signal = "angle + 0.3 * rate + 1e-9 * sqrt(abs(rate - 0.19) - 1e-5)"
    proof = sh.prove(scenario, banded(scenario, {"s": signal}, BANDS), reach=False, budget=20_000)
    sliver = np.column_stack([np.linspace(-0.05, 0.05, 100), np.full(100, 0.19)])
    assert proof.has_set and not proof.contains(sliver).any() and proof.contains(-sliver).any()


def test_an_angle_that_wraps_is_proved_only_where_it_does_not(scenario, banded):
    rules = banded(scenario, {"s": "angle + 0.3 * rate"}, BANDS)
    wrapping = scenario.with_overrides({"region.wraps": ["angle"], "region.envelope": [3.0, 0.9]})
    proof = sh.prove(wrapping, rules, budget=5000)
    assert proof.has_set and 3 < proof.certificate.approach.box[1, 0] < np.pi - 0.001
    assert "region.wraps" in sh.prove(wrapping.with_overrides({"sensors.bias": [3.1, 0.0]}), rules).reason
