"""Exported C with an estimator, along whole runs."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import steadyhold as sh

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wmissing-prototypes", "-Werror"]
EVERYTHING = {
    "sensors": {"measures": ["x"], "gaussian": 0.002, "delay": 0.25, "period": 0.2},
    "actuators": {"delay": 0.15, "lag": 0.1, "dwell": 0.3},
    "disturbance.constant": 0.2,
    "events": [{"time": 20.0, "kind": "target", "target": [1.0, 0.0]}],
}
ROUND = {
    "region.wraps": ["x"],
    "region.start_centre": [3.0, 1.5],
    "plant": {"model": "linear", "A": [[0, 1], [0, 0]], "B": [[0], [1]]},
}


def built(rules, folder, number="double"):
    source = sh.write_c(rules, folder / "rules.c", number=number)[0]
    options = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-o", folder / "rules.so"]
    subprocess.run(["cc", *STRICT, *options, source, "-lm"], check=True)
    library = ctypes.CDLL(str(folder / "rules.so"))
    count = ctypes.c_int.in_dll(library, "steadyhold_action_count").value
    return library, [
        name.decode() for name in (ctypes.c_char_p * count).in_dll(library, "steadyhold_actions")
    ]


@pytest.mark.parametrize("overrides", [EVERYTHING, ROUND])
def test_two_runs_at_once_have_the_librarys_estimates_and_actions(cart, on_estimate, overrides, tmp_path):
    scenario = cart(overrides)
    rules = on_estimate(scenario)
    (library, names), runs = (
        built(rules, tmp_path),
        [sh.simulate(scenario, rules, run=run) for run in range(2)],
    )
    memories, seen = np.full((2, 200), np.nan), slice(2, 2 + len(rules.feature_names))
    for memory in memories:
        library.steadyhold_start(memory.ctypes)
    for step in range(scenario.steps):
        for run, memory in zip(runs, memories, strict=True):
            action = library.steadyhold_step(
                memory.ctypes, run.readings[step].ctypes, run.target[step].ctypes
            )
            assert_array_equal(memory[seen], run.measured[step])
            assert names[action] == run.action[step]
    # With no reading it goes on from its model.
    assert library.steadyhold_step(memories[0].ctypes, np.array([np.nan]).ctypes, None) >= 0


@pytest.mark.parametrize("number", ["double", "float", "int32"])
def test_the_file_flies_in_the_loop(cart, on_estimate, number, tmp_path):
    scenario = cart(EVERYTHING)
    rules = on_estimate(scenario)
    built(rules, tmp_path, number)
    ours, theirs = (sh.campaign(scenario, each, 20).metrics for each in (rules, tmp_path / "rules.c"))
    assert_array_equal(ours["held"], theirs["held"])
    assert np.mean(ours["cost"] == theirs["cost"]) >= (1 if number == "double" else 0.8)
