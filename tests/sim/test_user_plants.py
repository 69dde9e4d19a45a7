import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

import steadyhold as sh
from steadyhold_sim.integration.dynamics import UncompiledPlantWarning

SCENARIO = """
dt = 0.1
duration = 3.0
plant = { model = "plant.py", stiffness = 4.0, gains = [0.5, 1.0] }
region = { target = [0.0, 0.0], half_width = 0.1, start = 0.5, settle = 1.0 }
actions = { coast = 0.0, push = 1.0 }
"""


@pytest.fixture
def plant(tmp_path):
    def write(source):
        (tmp_path / "plant.py").write_text("import numpy as np\n" + source)
        (tmp_path / "own.toml").write_text(SCENARIO)
        return sh.scenario(tmp_path / "own.toml")

    return write


def assert_is_the_oscillator(scenario, stiffness=4.0):
    run = sh.simulate(scenario, "none", start=[1.0, 0.0])
    assert_allclose(run.state[-1], expm(3 * np.array([[0, 1], [-stiffness, -0.5]]))[:, 0], atol=2e-3)


@pytest.mark.parametrize(
    "source",
    [
        "from steadyhold.ops import clip, where\n"
        "def spring(x, k): return where(x > 9, 0, -k * clip(x, -5, 5))\n"
        "def derivative(x, u, p): return x[1], spring(x[0], p.stiffness) - p.gains[0] * x[1] + u[0]",
        "A = np.array([[0, 1], [-4, -0.5]])\ndef any_name(x, u, p): return A @ x + np.array([0.0, 1.0]) * u",
        "def derivative(x, u, p): return [x[1], -4 * x[0] - 0.5 * x[1]]",
    ],
    ids=["tuples and a helper", "matrices", "a list"],
)
def test_a_users_function_is_compiled(plant, source):
    scenario = plant(source)
    assert scenario.world.is_compiled
    assert_is_the_oscillator(scenario)


def test_a_quotient_is_the_one_written(plant):
    assert 49 * (1 / 49) < 1
    source = "def derivative(x, u, p): return 0.0, (x[0] / (p.stiffness + 45) - 1) * 1e16"
    assert sh.propagate(plant(source), [49.0, 0.0], ["coast"], 1.0)[-1].tolist() == [49.0, 0.0]


def test_a_long_formula_over_a_parameter_is_compiled(plant):
    scenario = plant(f"def derivative(x, u, p): return 0.0, (x[0]{' + 1' * 500}) / p.stiffness")
    assert scenario.world.is_compiled
    assert_allclose(sh.propagate(scenario, [4.0, 0.0], ["coast"], 1.0)[-1], [4.0, 126.0])


UNCOMPILABLE = (
    "from fractions import Fraction\ndef derivative(x, u, p):\n    half = 0.5 + 0 * Fraction(x[0])\n"
)


def test_a_function_that_numba_cannot_compile_runs_as_it_is_and_says_so(plant):
    scenario = plant(UNCOMPILABLE + "    return [x[1], -p.stiffness * x[0] - half * x[1] + u[0]]")
    with pytest.warns(UncompiledPlantWarning, match=r"plant.py runs as plain Python.*Fraction.*line 4"):
        assert_is_the_oscillator(scenario)


def test_an_edited_plant_or_its_data_never_uses_the_old_physics(plant, tmp_path):
    source = (
        "from pathlib import Path\nK = float(Path(__file__).with_name('k.txt').read_text())\n"
        "def derivative(x, u, p): return x[1], -K * x[0] - 0.5 * x[1]"
    )
    for stiffness, edit in ((4.0, source), (9.0, source), (18.0, source.replace("-K", "-2 * K"))):
        (tmp_path / "k.txt").write_text(str(min(stiffness, 9.0)))
        scenario = plant(edit).with_overrides({"substeps": 4})
        assert_is_the_oscillator(scenario, stiffness)


@pytest.mark.parametrize(
    "holder",
    [
        "import types\nsite = types.SimpleNamespace(k=[K])",
        "class site:\n    k = [K]",
        "class Site:\n    __slots__ = ('k',)\nsite = Site()\nsite.k = {0: K}",
        "class Table:\n    def __getitem__(self, row): return K\nclass site:\n    k = Table()",
        "import collections, types\nsite = types.SimpleNamespace(k=collections.deque([K]))",
    ],
    ids=["a list in an object", "a class", "slots", "a method", "a library's container"],
)
def test_results_are_cached_under_all_the_data_that_a_plant_reads(plant, tmp_path, holder):
    def key(stiffness):
        (tmp_path / "k.txt").write_text(stiffness)
        reading = "from pathlib import Path\nK = float(Path(__file__).with_name('k.txt').read_text())\n"
        return plant(
            f"{reading}{holder}\ndef derivative(x, u, p): return x[1], -site.k[0] * x[0]"
        ).world.plant.key

    assert key("4") == key("4") != key("9")


def test_a_second_start_compiles_nothing(plant, tmp_path):
    assert_is_the_oscillator(plant("def derivative(x, u, p): return x[1], -4 * x[0] - 0.5 * x[1]"))
    command = [sys.executable, "-m", "steadyhold", "run", "own.toml", "--controller", "none"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr == ""


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("if x[0] < -1.02: raise ValueError('too low')\n    return -1, 0.0", "raised ValueError"),
        ("return -1, np.zeros(51)[int(-x[0] * 50)]", "raised IndexError"),
    ],
)
def test_a_function_that_raises_gets_an_error_with_the_step_and_the_state(plant, source, said):
    scenario = plant(f"def derivative(x, u, p):\n    {source}")
    assert scenario.world.is_compiled
    with pytest.raises(
        sh.PlantError, match=rf"At step 10 \(t = 1 s\), plant.py {said}.*x0 = -1.02, x1 = 0.25"
    ):
        sh.simulate(scenario, "none", start=[0.0, 0.25])
    with pytest.raises(sh.PlantError, match=rf"At step \d+ .*{said}"):
        sh.campaign(scenario, "none", runs=5)
    with pytest.raises(sh.PlantError, match=rf"At step \d+ .*{said}"):
        sh.play_episodes(sh.ScenarioEnv(scenario), lambda _state: "coast")


def test_a_plant_that_blows_up_diverges_and_keeps_its_record(plant):
    run = sh.simulate(
        plant("def derivative(x, u, p): return x[0] ** 5 - x[0] ** 4, 0"), "none", start=[1.3, 0.0]
    )
    assert run.metrics["diverged"]
    assert 1 < run.steps < 30
    assert np.isfinite(run.state[:-1]).all()


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (
            "def derivative(x, u, p): return x[1], p.stifness",
            r"line 2 reads p.stifness.*Did you mean 'stiffness'",
        ),
        ("def derivative(x, u, p): return (x[1],)", "Return a tuple of 2"),
        ("def derivative(x, u): return x", r"called as f\(state, command, p\)"),
        ("def derivative(x, u, p) return x", "SyntaxError.*line 2"),
        ("def one(x, u, p): pass\ndef two(x, u, p): pass", "has no function derivative"),
        ("import no_such_module", "line 2: loading it raised ModuleNotFoundError"),
    ],
)
def test_slips_in_a_plant_file_are_explained(plant, source, said):
    with pytest.raises(sh.InputError, match=said):
        sh.simulate(plant(source), "none")
