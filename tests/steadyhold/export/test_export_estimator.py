"""Exported C with an estimator, along whole runs."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import steadyhold as sh
from benchmarks.boards import on_avr
from steadyhold.export.c_source import tabulated
from steadyhold.export.estimator_tables import EstimatorTables
from steadyhold_controllers.estimator_file import estimator_of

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
    source, _, test = sh.write_c(rules, folder / "rules.c", number=number)
    options = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-o", folder / "rules.so"]
    options += ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    subprocess.run(["cc", *STRICT, *options, source, test, "-lm"], check=True)
    library = ctypes.CDLL(str(folder / "rules.so"))
    assert library.steadyhold_self_test() == 0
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


@pytest.mark.parametrize("number", ["double", "float", "int32", "int16"])
def test_the_file_runs_in_the_loop(cart, on_estimate, number, tmp_path):
    scenario = cart(EVERYTHING)
    rules = on_estimate(scenario)
    built(rules, tmp_path, number)
    ours, theirs = (sh.campaign(scenario, each, 20).metrics for each in (rules, tmp_path / "rules.c"))
    assert_array_equal(ours["held"], theirs["held"])
    assert np.mean(ours["cost"] == theirs["cost"]) >= {"double": 1, "int16": 0}.get(number, 0.7)
    assert theirs["cost"].mean() == pytest.approx(ours["cost"].mean(), rel=0.05)


@pytest.mark.parametrize("number", ["float", "int32"])
def test_a_step_errs_by_no_more_than_a_proof_allows(cart, on_estimate, number, tmp_path):
    rules = on_estimate(cart({"actuators.lag": 0.1, "actuators.delay": 0.15, "disturbance.constant": 0.2}))
    (library, _), e, random = built(rules, tmp_path, number), estimator_of(rules), np.random.default_rng(0)
    tables = EstimatorTables(e, tabulated(rules, number))
    bounds, rows, shares = tables.rounding(), tables.rows, []
    memory, reading = (np.zeros(size, number.replace("float", "float32")) for size in (200, 1))

    def values(part):
        return tables.origins[part] + tables.steps[part] * memory[: tables.size][part]

    for _ in range(2000):
        library.steadyhold_start(memory.ctypes)
        (y, *state), prior = random.uniform(*bounds.covered) * 10 ** random.uniform(-3, 0), e.start
        reading[0] = y if number == "float" else library.steadyhold_count_reading(0, ctypes.c_double(y))
        past = np.tile(e.commands[e.idle], (e.depth, 1))
        for gain, bound in ((e.first_gain, bounds.first_step), (e.gain, bounds.each_step)):
            action = library.steadyhold_step(memory.ctypes, reading.ctypes, None)
            exact = prior + gain @ (y - e.resting_output - e.observation @ prior)
            seen = (
                e.offset
                + e.readout @ values(tables.state)
                + np.einsum("kij,kj", e.history, past[: len(e.history)])
            )
            if (abs(exact) < bounds.covered[1, 1:]).all():
                shares.append(np.max(abs(values(tables.state) - exact) / bound))
            else:  # Fixed point saturates.
                assert (values(tables.state) * exact > 0)[abs(exact) > bound].all()
            if (abs(seen) < 15).all():
                shares.append(np.max(abs(values(slice(rows.seen, rows.state)) - seen) / bounds.seen))
            memory[tables.state], past = (
                state / tables.steps[tables.state],
                np.vstack([tables.commands[action], past[:-1]]),
            )
            prior = e.drift + e.transition @ values(tables.state) + e.drive @ past[e.delay]
    assert len(shares) > 4000 and 0.03 < max(shares) <= 1


@pytest.mark.skipif(
    not (shutil.which("avr-gcc") and shutil.which("simavr")), reason="needs gcc-avr and simavr"
)
def test_an_atmega328p_filters_in_fixed_point_as_the_library_does(cart, on_estimate, tmp_path):
    scenario = cart()
    rules = on_estimate(scenario)
    run, (source, header, test) = (
        sh.simulate(scenario, rules),
        sh.write_c(rules, tmp_path / "rules.c", number="int32"),
    )
    body = f"""
        static const float readings[] = {{{", ".join(map(str, run.readings[:60, 0]))}}};
        steadyhold_memory memory;
        say(steadyhold_self_test());
        steadyhold_start(&memory);
        for (int step = 0; step < 60; ++step) {{
            const int32_t reading = steadyhold_count_reading(0, readings[step]);
            say(steadyhold_step(&memory, &reading, NULL));
        }}"""
    wrong, *found = on_avr(tmp_path, [source, test], f'#include "{header.name}"', body)
    assert wrong == 0
    assert [rules.labels[place] for place in found] == list(run.action[:60]) and len(set(found)) == 3


def test_fixed_point_refuses_an_angle_that_has_no_range(cart, on_estimate):
    with pytest.raises(sh.InputError, match="any number of turns"):
        sh.to_c(on_estimate(cart(ROUND)), number="int32")


@pytest.mark.parametrize(("overrides", "number"), [(EVERYTHING, "int32"), (ROUND, "float")])
def test_the_self_test_notices_an_estimator_that_does_not_predict(
    cart, on_estimate, overrides, number, tmp_path
):
    built(on_estimate(cart(overrides)), tmp_path, number)
    source = tmp_path / "rules.c"
    source.write_text(source.read_text().replace("    if (is_under_way) stead", "    if (0) stead"))
    build = ["cc", "-DSTEADYHOLD_MAIN", source, tmp_path / "rules_test.c", "-lm", "-o", tmp_path / "check"]
    subprocess.run(build, check=True)
    assert subprocess.run(tmp_path / "check").returncode == 1
