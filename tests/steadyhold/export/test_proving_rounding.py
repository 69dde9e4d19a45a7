"""The proof covers what the narrower numbers' rounding can do."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold.export.expression_rounding import expression_rounding
from steadyhold.export.number_formats import number_format
from steadyhold.export.rounding import rounding_of
from steadyhold_controllers.proof.trusted.checker import polytope_fault
from steadyhold_core.expressions import Expression
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.signals import check_signals


def relay(centre, on_signal, signal="2 * x0", **more):
    """A store that is filled or drained by 0.01 a step, and must stay within 0.05 of `centre`."""
    plant = {"model": "linear", "A": [[1.0]], "B": [[1.0]], "sample_time": 1.0}
    region = {"target": [centre], "half_width": 0.05, "start": 0.04, "envelope": 0.2, "settle": 10.0}
    stated = {"dt": 1.0, "duration": 30.0, "plant": plant, "region": region}
    scenario = sh.scenario(stated | {"actions": {"fill": 0.01, "drain": -0.01}} | more)
    states, names = centre + np.array([[-0.2], [0.2]]), scenario.output_names
    blank = sh.Recognizer().with_precedents(
        scenario.sensors.outputs_of(states), ["fill", "drain"], feature_names=names
    )
    upper = np.full((2, 2), np.inf)
    upper[0, int(on_signal)] = centre * (2 if on_signal else 1)
    boxes = Boxes(
        np.full((2, 2), -np.inf), upper, np.array([blank.labels.index(name) for name in ("fill", "drain")])
    )
    return scenario, blank.with_boxes(boxes, check_signals({"s": signal}, ["x0"]))


@pytest.mark.parametrize("method", ["paving", "polytope"])
@pytest.mark.parametrize("on_signal", [False, True])
def test_rules_that_hold_in_doubles_are_not_proved_where_floats_are_too_coarse(method, on_signal):
    def holds(centre, number):
        return sh.prove(
            *relay(centre, on_signal), reach=False, budget=5000, method=method, number=number
        ).holds

    # Near 2²¹ floats are 0.25 apart, which is wider than the region.
    assert holds(2.0**21 + 1, "double") and not holds(2.0**21 + 1, "float")
    assert holds(1.0, "float") and holds(1.0, "int32") and holds(1.0, "int16")


def test_a_certificate_for_doubles_does_not_pass_for_fixed_point(tmp_path):
    scenario, rules = relay(1.0, True)
    for number in ("double", "int32"):
        proof = sh.prove(scenario, rules, reach=False, number=number)
        proof.save(tmp_path / "proof")
        assert sh.check_certificate(scenario, rules, tmp_path / "proof", number="int32").holds == (
            number == "int32"
        )
    assert "as exported in int32" in str(proof)


@pytest.mark.parametrize("method", ["paving", "polytope"])
def test_an_expression_is_proved_unless_floats_lose_it(method):
    def proof(signal, number):
        return sh.prove(*relay(0.0, True, signal), reach=False, budget=5000, method=method, number=number)

    assert proof("sin(x0) + x0**3", "float").holds
    # Near 10⁷ floats are 1 apart.
    assert proof("sin(x0) + 1e7 - 1e7", "double").holds and not proof("sin(x0) + 1e7 - 1e7", "float").holds
    assert "no bound" in proof("x0 / (x0**2 - 0.01)", "float").reason


def test_rules_on_a_weighted_output_are_proved_with_its_weight():
    def holds(output):
        scenario, rules = relay(0.0, False, sensors={"measures": [output], "uniform": 0.1})
        return sh.prove(scenario, rules, reach=False, budget=50_000, number="int32").holds

    assert holds("20 * x0") and not holds("x0 / 2") and not holds("20 * x0 + 1")


@pytest.mark.parametrize("number", ["float", "int32"])
def test_an_estimators_rounding_is_part_of_the_proof(cart, on_estimate, number):
    scenario = cart({"sensors.gaussian": 0.0, "sensors.uniform": 0.004})
    rules = on_estimate(scenario)
    proof = sh.prove(scenario, rules, reach=False, budget=50_000, number=number)
    assert proof.holds and "So does the estimator" in str(proof)
    flat = controller_for(scenario, rules).rules
    rounding, _ = rounding_of(flat, proof.estimator, number_format(number))
    own = rounding.estimator
    for worse, fault in (
        (own, None),
        (own._replace(each_step=own.each_step + 0.1), "its set"),
        (own._replace(seen=own.seen + 0.3), "its set"),
        (own._replace(covered=own.covered / 1000), "pass the range"),
    ):
        found = polytope_fault(
            proof.polytope, proof.world, flat.flat._replace(rounding=rounding._replace(estimator=worse))
        )
        assert found is None if fault is None else fault in found


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_no_expression_in_c_errs_by_more_than_its_bound(tmp_path):
    texts = [
        "0.5 * y**2 + 15 * cos(x)",
        "(x + 1000.1) * (y - 1000.1) + 1000000",
        "sqrt(x * x + y * y) - y * abs(y)",
        "exp(x) / (3.5 + y) + tanh(x * y) - arctan(y)",
        "(x + 4)**1.7 + clip(y, -0.3, 0.1)",
        "where(x > 0.1, y, y + 0.25)",
    ]
    expressions, box = [Expression.parse(text, "xy") for text in texts], np.array([[-3.0, -3.0], [3.0, 3.0]])
    source = "#include <math.h>\n"
    for place, expression in enumerate(expressions):
        source += (
            f"static float f{place}(float x, float y) {{ {' '.join(expression.c_body('xy', 'float'))} }}\n"
        )
        source += f"void all{place}(double (*s)[2], double *out, int n)\n"
        source += f"{{ while (n--) out[n] = f{place}(s[n][0], s[n][1]); }}\n"
    build = ["cc", "-O1", "-ffp-contract=off", "-shared", "-fPIC", "-o", tmp_path / "f.so", "-xc", "-", "-lm"]
    subprocess.run(build, input=source.encode(), check=True)
    library, states = (
        ctypes.CDLL(str(tmp_path / "f.so")),
        np.random.default_rng(0).uniform(*box, (100_000, 2)),
    )
    states[:1000, 0], found = 0.1 + np.linspace(-1e-8, 1e-8, 1000), np.empty(len(states))
    for place, expression in enumerate(expressions):
        library[f"all{place}"](states.ctypes, found.ctypes, len(found))
        worst = np.abs(found - expression(states)).max()
        assert worst <= expression_rounding(expression, box) < 1000 * worst, expression
