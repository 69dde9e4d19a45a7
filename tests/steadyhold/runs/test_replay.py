import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import steadyhold as sh


def test_a_run_comes_back_whole(tmp_path, spinner_recognizer):
    run = sh.simulate(sh.scenario("spinner-kick", {"plant.sink": 1e-3}), spinner_recognizer, 7, run=3)
    run.save(tmp_path / "kicked")
    opened = sh.load_run(tmp_path / "kicked")
    for name in (
        "time",
        "state",
        "features",
        "measured",
        "action",
        "commanded",
        "applied",
        "metrics",
        "events",
    ):
        np.testing.assert_equal(getattr(opened, name), getattr(run, name))
    assert opened.controller.model.rules == spinner_recognizer.rules
    assert opened.check() is None


def test_a_run_keeps_its_recognizer_as_it_ran(tmp_path):
    states = [[-1.0, 0, 1], [1.0, 0, 1]]
    rules = sh.Recognizer().fit(states, ["x+", "x-"])
    run = sh.simulate("spinner", rules)
    rules.fit(states, ["x-", "x+"])
    run.save(tmp_path / "a.run")
    assert sh.load_run(tmp_path / "a.run").check() is None


def test_a_users_object_is_not_stored_whatever_methods_it_has(tmp_path):
    class Law:
        def __call__(self, _state):
            return "coast"

        def to_dict(self):
            return {"gain": 1}

    sh.simulate(sh.scenario("spinner", {"duration": 1.0}), Law()).save(tmp_path / "a.run")
    assert sh.load_run(tmp_path / "a.run").check(controller=Law()) is None


def test_replay_prints_the_summary_and_events(command):
    simulated = command("run", "spinner-kick", "--seed", 4, "--out", "a.run")
    assert "120 s  kick of" in simulated.out
    assert command("replay", "a.run").out == simulated.out
    checked = command("replay", "a.run", "--check", "--json")
    assert (checked.code, checked.json["check"]["same"]) == (0, True)


def test_check_names_the_first_step_that_differs(command):
    run = sh.simulate("spinner", "none")
    state = run.state.copy()
    state[[431, 900], 1] = np.nextafter(state[[431, 900], 1], 9)
    replace(run, state=state).save("a.run")
    outcome = command("replay", "a.run", "--check")
    assert outcome.code == 1
    assert "step 431 differs first: state" in outcome.out


def test_a_diverged_run_is_recorded_and_reproduced(command):
    outcome = command(
        "run", "spinner", "--controller", "none", "--set", "region.abort=0.3", "--out", "a.run", "--json"
    )
    assert (outcome.code, outcome.json["metrics"]["diverged"], outcome.json["metrics"]["cost"]) == (
        1,
        True,
        None,
    )
    assert sh.load_run("a.run").steps == outcome.json["steps"] < 1200
    assert command("replay", "a.run", "--check").code == 0


def test_a_users_code_runs_only_when_named_and_unchanged(command, pendulum):
    Path("law.py").write_text(
        "open('ran', 'w').close()\ndef decide(x): return 'hard left' if x[0] + x[1] > 0 else 'hard right'"
    )
    command("run", pendulum, "--controller", "law.py", "--out", "a.run")
    Path("ran").unlink()
    assert "pendulum under law.py" in command("replay", "a.run").out
    refused = command("replay", "a.run", "--check", "--code", "pendulum_plant.py")
    assert (refused.code, Path("ran").exists()) == (2, False)
    assert "--code" in refused.err

    check = ("replay", "a.run", "--check", "--code", "pendulum_plant.py", "--code", "law.py")
    assert command(*check).code == 0
    Path("pendulum_plant.py").write_text("raise SystemExit('must not run')")
    assert "is not that file as it was then" in command(*check).err


def test_a_later_format_is_refused(command):
    sh.simulate("spinner", "none").save("a.npz")
    arrays = dict(np.load("a.npz"))
    header = json.loads(arrays["header"].tobytes()) | {"version": 2}
    np.savez("a.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    assert "version 2" in command("replay", "a.npz").err


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "short.run"
    run = sh.simulate(sh.scenario("spinner", {"duration": 1.0}), "none")
    run.save(path)
    return run, path.read_bytes()


@settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_a_damaged_run_is_refused_or_unharmed(short_run, tmp_path, place, flip):
    run, data = short_run
    at = int(place * len(data))
    (tmp_path / "a.run").write_bytes(
        data[:at] + bytes([data[at] ^ flip]) + data[at + 1 :] if flip else data[:at]
    )
    try:
        opened = sh.load_run(tmp_path / "a.run")
    except sh.InputError as error:
        assert "a.run" in str(error)
    else:
        np.testing.assert_equal([opened.state, opened.metrics], [run.state, run.metrics])
