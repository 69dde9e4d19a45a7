"""Which file a name stands for, which files an output may replace, and which names a shared file keeps."""

import os
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh


def test_a_users_scenario_comes_before_the_shipped_one_of_its_name(command):
    command("new", "spinner")
    Path("child.toml").write_text('base = "spinner"')
    for name in ("spinner", "child"):
        assert sh.scenario(name).feature_names == ("angle", "rate")
    command("run", "spinner", "--controller", "none", "--out", "a.run")
    assert sh.load_run("a.run").scenario.source == "spinner.toml"
    assert sh.scenario("spinner-kick").feature_names == ("wx", "wy", "wz")
    assert "Spinner: a slender craft" in command("list").out


def test_a_scenario_may_build_on_the_shipped_one_of_its_name(command):
    Path("spinner.toml").write_text('base = "spinner"\nduration = 80.0')
    assert (sh.scenario("spinner").duration, sh.scenario("spinner").dt) == (80, 0.25)


def test_a_users_folder_or_record_comes_before_a_shipped_scenario(command):
    Path("pointing").mkdir()
    Path("pointing/mine.toml").write_text('base = "spinner"\ncontroller = "none"')
    assert [run["scenario"] for run in command("run", "pointing", "--json").json["runs"]] == ["mine"]
    command("run", "pointing/mine.toml", "--out", "attitude")
    assert sh.Report("attitude", sections=[]).data["scenario"] == "mine"


@pytest.fixture
def family(command):
    """A scenario on two bases, in other folders, that name a plant, a controller and a table."""
    Path("far").mkdir()
    command("new", "far/root")
    Path("far/law.py").write_text("def idle(state):\n    return 'coast'\n")
    Path("far/log.csv").write_text("angle,rate,action\n0.1,0.2,left\n-0.1,0.1,right\n0.0,0.0,coast\n")
    Path("far/base.toml").write_text('base = "root"\ncontroller = "law.py:idle"\nsynthesis.table = "log.csv"')
    Path("child.toml").write_text('base = "far/base"')
    return [Path("child.toml"), *Path("far").iterdir()]


@pytest.mark.parametrize(
    "writer",
    [
        ("run", "--out"),
        ("campaign", "--out"),
        ("synth", "--out"),
        ("prove", "--out"),
        ("prove", "--escape"),
        ("report", "--out"),
        ("tune", "--out"),
        ("alarm", "--out"),
    ],
)
def test_no_output_replaces_an_input_by_any_spelling(command, family, writer, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    for number, file in enumerate(family):
        before, soft, hard = file.read_bytes(), Path(f"soft{number}.json"), Path(f"hard{number}.json")
        soft.symlink_to(file)
        hard.hardlink_to(file)
        for out in (file, file.absolute(), f"~/{file}", f"missing/../{file}", soft, hard):
            outcome = command(writer[0], "child", writer[1], out)
            assert (outcome.code, "would overwrite" in outcome.err) == (2, True), out
        assert file.read_bytes() == before


def test_no_output_replaces_a_file_that_an_option_names(command, family):
    Path("other.py").write_text("def idle(state):\n    return 'coast'\n")
    Path("other.csv").write_bytes(Path("far/log.csv").read_bytes())
    Path("page.html").symlink_to("other.py")
    Path("history.png").symlink_to("far/root.toml")
    command("run", "child", "--out", "a.run")
    for arguments in (
        ("run", "child", "--controller", "other.py:idle", "--out", "other.py"),
        ("run", "child", "--set", "controller=other.py", "--out", "other.py"),
        ("synth", "child", "--table", "other.csv", "--out", "other.csv"),
        ("synth", "child", "--table", "other.csv", "--out", "far/log.csv"),
        ("report", "child", "--compare", "other.py:idle", "--out", "page.html"),
        ("report", "child", "--plots", "."),
        ("report", "a.run", "--code", "other.py", "--out", "page.html"),
        ("replay", "a.run", "--code", "other.py", "--video", "page.html"),
    ):
        assert "would overwrite" in command(*arguments).err, arguments


@pytest.mark.parametrize("controller", ["avo", "far/law.py:idle"])
def test_records_and_reports_hold_no_absolute_path(command, family, controller):
    here = Path.cwd()
    Path("child.toml").write_text(f"base = '{here / 'far/base'}'")
    Path("broken.json").write_text("{")
    simulated = [here / "child.toml", "--controller", here / controller if ":" in controller else controller]
    simulated += ["--set", f"plant.model='{here / 'far/root_plant.py'}'", "--set", "duration=2.0"]
    command("run", *simulated, "--out", "a.run")
    command("campaign", *simulated, "--runs", 2, "--out", "a.campaign")
    parts = [word for part in ("recognizer", "comparison", "repeating") for word in ("--section", part)]
    rivals = ["--compare", here / "broken.json", "--compare", here / "far/law.py"]
    reported = command("report", *simulated, "--runs", 2, *parts, *rivals, "--out", "r.json")
    assert reported.code == 1
    texts = [Path("r.json").read_text("utf-8")]
    for record in ("a.run", "a.campaign"):
        with np.load(record) as archive:
            texts.append(archive["header"].tobytes().decode())
    for text in texts:
        assert here.name not in text
        assert all(name in text for name in ("child.toml", "root_plant.py", "log.csv", "law.py"))
    assert "broken.json is left out" in texts[0]
    code = ["--code", "far/root_plant.py", "--code", "far/law.py"]
    assert command("replay", "a.run", "--check", *code).code == 0


def test_a_shipped_base_leaves_no_path_of_the_installation(command):
    Path("mine.toml").write_text('base = "spinner-mistuned"')
    command("run", "mine", "--out", "a.run")
    run = sh.load_run("a.run")
    assert os.sep not in run.controller.name + run.scenario.spec.controller
