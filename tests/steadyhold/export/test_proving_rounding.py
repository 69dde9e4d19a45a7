"""The proof covers what the narrower numbers' rounding can do."""

import numpy as np
import pytest

import steadyhold as sh
from steadyhold_recognizer.rules.boxes import Boxes


def relay(centre, on_signal):
    """A store that is filled or drained by 0.01 a step, and must stay within 0.05 of `centre`."""
    plant = {"model": "linear", "A": [[1.0]], "B": [[1.0]], "sample_time": 1.0}
    region = {"target": [centre], "half_width": 0.05, "start": 0.04, "envelope": 0.2, "settle": 10.0}
    stated = {"dt": 1.0, "duration": 30.0, "plant": plant, "region": region}
    scenario = sh.scenario(stated | {"actions": {"fill": 0.01, "drain": -0.01}})
    blank = sh.Recognizer().with_precedents(centre + np.array([[-0.2], [0.2]]), ["fill", "drain"])
    upper = np.full((2, 2), np.inf)
    upper[0, int(on_signal)] = centre * (2 if on_signal else 1)
    boxes = Boxes(
        np.full((2, 2), -np.inf), upper, np.array([blank.labels.index(name) for name in ("fill", "drain")])
    )
    return scenario, blank.with_boxes(boxes, [sh.LinearSignal("twice", [2.0])])


@pytest.mark.parametrize("method", ["paving", "polytope"])
@pytest.mark.parametrize("on_signal", [False, True])
def test_rules_that_hold_in_doubles_are_not_proved_where_floats_are_too_coarse(method, on_signal):
    def holds(centre, number):
        return sh.prove(
            *relay(centre, on_signal), reach=False, budget=5000, method=method, number=number
        ).holds

    # Near 2²¹ floats are 0.25 apart, which is wider than the region.
    assert holds(2.0**21 + 1, "double") and not holds(2.0**21 + 1, "float")
    assert holds(1.0, "float") and holds(1.0, "int32")


def test_a_certificate_for_doubles_does_not_pass_for_fixed_point(tmp_path):
    scenario, rules = relay(1.0, True)
    for number in ("double", "int32"):
        proof = sh.prove(scenario, rules, reach=False, number=number)
        proof.save(tmp_path / "proof")
        assert sh.check_certificate(scenario, rules, tmp_path / "proof", number="int32").holds == (
            number == "int32"
        )
    assert "as exported in int32" in str(proof)
