"""The plant that runs is the one that was written, after any edit to anything that it draws on."""

import sys
import warnings

import numpy as np
import pytest

import steadyhold as sh
from steadyhold_sim.integration import dynamics as compiling
from steadyhold_sim.integration.dynamics import UncompiledPlantWarning

ORBIT = "MU = 398_600_441_800_000\nR = 6_878_137\nGEAR = 2\ndef power(base, exponent): return base**exponent"


def decay_of(scenario):
    """k, of a plant whose first rate is -k x."""
    with warnings.catch_warnings(action="ignore", category=UncompiledPlantWarning):
        return -np.log(sh.propagate(scenario, [1.0, 0.0], ["off"], 0.1)[-1, 0]) / 0.1


def test_whole_numbers_have_pythons_values_in_compiled_code(equations):
    terms = (
        "1e6 * MU / R**3",
        "GEAR**-1",
        "1e6 * MU / (R * R * R)",
        "power(GEAR, -2)",
        "10**30 / power(10, 30)",
    )
    scenario = equations(f"-({' + '.join(terms)}) * x[0], 0", ORBIT)
    assert scenario.world.is_compiled
    assert decay_of(scenario) == pytest.approx(
        2e6 * 398_600_441_800_000 / 6_878_137**3 + 0.5 + 0.25 + 1, rel=1e-4
    )


def test_a_product_too_large_for_machine_code_runs_in_python(equations):
    scenario = equations(
        "-1e6 * MU / cube(R) * x[0], np.interp(x[1], [9, 10], [0, 1])",
        f"{ORBIT}\ndef cube(r): return r * r * r",
    )
    with pytest.warns(UncompiledPlantWarning, match="write them as floats"):
        assert not scenario.world.is_compiled
    assert decay_of(scenario) == pytest.approx(1e6 * 398_600_441_800_000 / 6_878_137**3, rel=1e-5)


def test_the_proof_and_the_loop_have_the_same_plant(equations):
    for sign, is_stable in (("", True), ("-", False)):
        scenario = equations(f"(0.25 - {sign}GEAR**-1) * x[0], -x[1]", ORBIT, duration=5.0)
        assert sh.prove(scenario, "none", reach=False).holds == is_stable
        assert sh.campaign(scenario, "none", runs=50).passed == is_stable


@pytest.mark.parametrize(
    ("before", "decay", "helper"),
    [
        ("import rig.params", "rig.params.DECAY", "DECAY = {}"),
        ("from rig import params", "params.decay()", "def decay(scale=1.0): return scale * {}"),
        ("from rig.params import decay", "decay()", "def decay(*, value={}): return value"),
        (
            "from rig.params import tank",
            "tank.decay",
            "class T:\n    decay = property(lambda _: {})\ntank = T()",
        ),
        ("def late():\n    import rig.params\n    return rig.params.DECAY", "late()", "DECAY = {}"),
    ],
    ids=["an attribute", "a function", "a keyword default", "a property", "a late import"],
)
def test_an_edit_to_a_helper_package_shows_at_once(equations, tmp_path, before, decay, helper):
    (tmp_path / "rig").mkdir()  # It has no __init__.py.
    keys = []
    for value in (1.0, 3.0, 1.0):
        (tmp_path / "rig" / "params.py").write_text(helper.format(value))
        scenario = equations(f"-{decay} * x[0], 0", before)
        assert decay_of(scenario) == pytest.approx(value, rel=1e-5)
        keys.append(scenario.world.plant.key)
    assert keys[0] == keys[2] != keys[1]
    assert "rig" not in sys.modules and str(tmp_path) not in sys.path


def test_an_edit_that_no_probe_meets_still_changes_the_machine_code(equations, monkeypatch):
    for value in (1.0, 3.0):
        monkeypatch.setenv("FAR_DECAY", str(value))
        scenario = equations(
            "-(K if x[0] > 0.5 else 0.0) * x[0], 0", "import os\nK = float(os.environ['FAR_DECAY'])"
        )
        assert decay_of(scenario) == pytest.approx(value, rel=1e-5)


def test_a_file_read_during_a_call_is_in_the_key_and_is_not_overwritten(equations, tmp_path, command):
    def key(table):
        (tmp_path / "table.txt").write_text(table)
        return equations(
            "-np.loadtxt(__file__.replace('plant.py', 'table.txt'))[0] * x[0], 0"
        ).world.plant.key

    assert key("1 2") == key("1 2") != key("1 3")
    refused = command("run", "own.toml", "--controller", "none", "--out", "table.txt")
    assert refused.code == 2 and (tmp_path / "table.txt").read_text() == "1 3"


def test_two_folders_may_each_have_a_helper_of_one_name(equations, tmp_path):
    late, scenarios = "def late():\n    import helper\n    return helper.K", {}
    for value in (1.0, 3.0):
        scenarios[value] = equations("-late() * x[0], 0", late, folder=tmp_path / str(value))
        (tmp_path / str(value) / "helper.py").write_text(f"K = {value}")
    for value in (1.0, 3.0, 1.0):
        assert decay_of(scenarios[value]) == pytest.approx(value, rel=1e-5)


def test_a_module_that_the_program_has_changed_is_taken_as_it_is(equations, tmp_path, monkeypatch):
    (tmp_path / "shared_gains.py").write_text("K = 1.0")
    assert decay_of(equations("-shared_gains.K * x[0], 0", "import shared_gains")) == pytest.approx(
        1, rel=1e-5
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "shared_gains", module := __import__("shared_gains"))
    module.K = 3.0
    assert decay_of(equations("-shared_gains.K * x[0], 0", "import shared_gains")) == pytest.approx(
        3, rel=1e-5
    )


def test_machine_code_that_is_not_the_plants_is_never_simulated(equations, monkeypatch):
    right, wrong = (equations(f"-{value} * x[0], 0").world for value in (1.0, 3.0))
    monkeypatch.setattr(compiling, "_made", {})
    swapped = wrong.plant.snapshot._replace(probes=right.plant.snapshot.probes)
    object.__setattr__(right.plant, "snapshot", swapped)
    with pytest.warns(UncompiledPlantWarning, match="where Python gives"):
        assert right.step_from(np.array([[1.0], [0.0]]), np.zeros((1, 1)))[0, 0] == pytest.approx(
            np.exp(-0.1)
        )


@pytest.mark.parametrize(
    ("before", "rate"),
    [("", "np.random.normal()"), ("import itertools\ncalls = itertools.count()", "next(calls)")],
)
def test_a_plant_that_remembers_or_draws_is_refused(equations, before, rate):
    with pytest.raises(sh.PlantError, match="must depend on its arguments alone"):
        sh.simulate(equations(f"{rate}, 0", before), "none")
