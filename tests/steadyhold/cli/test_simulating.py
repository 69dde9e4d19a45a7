import os
import subprocess
import sys
from pathlib import Path

import pytest

import steadyhold as sh


def test_synth_saves_the_recognizer_that_run_uses(command):
    made = command("synth", "spinner", "--out", "rules.json", "--json").json
    assert (made["rules"], made["classes"]) == (len(sh.load("rules.json").rules), 20)
    by_file, by_default = (
        command("run", "spinner", "--controller", "rules.json", "--json"),
        command("run", "spinner", "--json"),
    )
    assert by_file.json["metrics"] == by_default.json["metrics"]
    assert (by_file.code, by_file.json["metrics"]["held"]) == (0, True)


def test_a_damaged_controller_file_gets_exit_2(command, spinner_recognizer):
    spinner_recognizer.save("rules.json")
    Path("rules.json").write_bytes(Path("rules.json").read_bytes()[:-200])
    outcome = command("run", "spinner", "--controller", "rules.json")
    assert outcome.code == 2
    assert "rules.json: this is damaged" in outcome.err


def test_a_folder_of_scenarios_is_a_regression_suite(command):
    Path("suite").mkdir()
    Path("suite/nominal.toml").write_text('base = "spinner"')
    assert command("run", "suite").code == 0
    Path("suite/frugal.toml").write_text(
        'base = "spinner"\nrequirements = [{ metric = "impulse", max = 1.0 }]'
    )
    outcome = command("run", "suite")
    assert outcome.code == 1
    assert "FAIL  impulse ≤ 1" in outcome.out
    assert outcome.out.endswith("1 of 2 scenarios passed. Failed: frugal.\n")


@pytest.mark.parametrize("name", ["spinner-kick", "spinner-stuck", "spinner-frozen-gyro"])
def test_faulted_spinners_do_what_they_say(command, name):
    assert command("campaign", name, "--runs", 300).code == 0


def test_new_writes_a_scenario_that_is_held_and_never_overwrites(command, pendulum):
    assert command("campaign", pendulum, "--runs", 300, "--json").json["held"] == 300
    assert command("run", pendulum, "--controller", "none").code == 1
    written = pendulum.read_bytes()
    assert command("new", "pendulum").code == command("run", pendulum, "--out", pendulum).code == 2
    assert pendulum.read_bytes() == written
    assert command("new", ".").code == 2


def test_every_commented_key_of_the_new_scenario_is_valid(pendulum):
    text = pendulum.read_text(encoding="utf-8")
    header, body = text.split("version = 1")
    pendulum.write_text(body.replace("\n# ", "\n"), encoding="utf-8")
    scenario = sh.scenario(pendulum)
    assert header.startswith("#")
    assert (len(scenario.spec.events), len(scenario.requirements), scenario.sensors.delay) == (1, 3, 0.02)


def test_list_names_what_is_shipped(command):
    listed = command("list", "--json").json
    assert len(listed["scenarios"]) >= 8
    assert {"avo", "teacher", "deadband", "none"} <= {entry["name"] for entry in listed["controllers"]}


def test_help_loads_no_heavy_library():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "steadyhold", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert "typer" in loaded
    assert not {line.rpartition("|")[2].strip() for line in loaded.splitlines()} & {
        "numpy",
        "numba",
        "pygame",
        "pydantic",
    }


def test_the_first_start_shows_progress_and_the_next_reuses_its_work(command, monkeypatch, tmp_path):
    monkeypatch.setitem(os.environ, "STEADYHOLD_CACHE", str(tmp_path / "empty"))
    arguments = (
        "run",
        "spinner",
        "--set",
        "synthesis.closed_loop=false",
        "--set",
        "synthesis.precedents=200",
    )
    first, second = command(*arguments), command(*arguments)
    assert "Solving the teacher" in first.err
    assert (second.out, second.err) == (first.out, "")
