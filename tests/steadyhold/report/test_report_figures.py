"""The report's figures, against the same ones worked out another way."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import steadyhold as sh
from steadyhold.phrases import percent, rounded_down
from steadyhold.report.document import Section
from steadyhold.report.sections import SECTIONS
from steadyhold.report.sweeps import parse_sweep
from steadyhold_sim.metrics.responses import recovery_steps


def table(report, section, key):
    rows = report.data["sections"][section]["tables"][key]["rows"]
    return {next(iter(row.values())): row for row in rows}


def left_out(report, section):
    return " ".join(report.data["sections"][section]["left_out"])


@pytest.fixture(scope="module")
def report(spinner, spinner_recognizer):
    sweeps = {"plant.sink": [0.0, "x16"], "sensor noise": None}
    return sh.Report(spinner, runs=20, seed=3, compare=["teacher", "none"], sweeps=sweeps)


@pytest.fixture(scope="module")
def runs(spinner, spinner_recognizer):
    return [sh.simulate(spinner, spinner_recognizer, 3, run=index) for index in range(20)]


def test_the_spread_over_runs(report, runs):
    costs = sorted(run.metrics["cost"] for run in runs)
    row = table(report, "cost", "cost")["Cost"]
    assert list(row.values())[1:] == [runs[0].metrics["cost"], costs[9], costs[18], costs[19]]
    inside = table(report, "holding", "holding")["Time inside the region"]
    assert inside["Worst of 20"] == min(run.metrics["time_inside"] for run in runs)
    bound = table(report, "robustness", "campaign")["Pass rate at least, with 95% confidence"]["Value"]
    assert 0 <= 0.05 ** (1 / 20) - bound < 1e-3


def test_pointing_errors_count_from_the_settle_time_about_the_target(report, runs):
    peaks = sorted(np.abs(run.features[300:, 2] - 1).max() for run in runs)
    assert table(report, "holding", "pointing")["wz APE"]["Over runs"] == peaks[18]


def test_the_thrusters_add_up_to_the_impulse(report, runs):
    delivered = sum(row["Delivered"] for row in table(report, "cost", "thrusters").values())
    assert delivered == pytest.approx(runs[0].metrics["impulse"])


def test_recovery_from_the_start_is_the_loops_own_settling_time(spinner, runs):
    errors = spinner.region.errors(np.array([run.features for run in runs]))
    assert (recovery_steps(errors, 30) * spinner.dt).tolist() == [
        run.metrics["settling_time"] for run in runs
    ]


def test_the_comparison_is_paired_and_names_each_loss(report, runs, spinner):
    rival = sh.campaign(spinner, "teacher", 20, seed=3).metrics["cost"]
    interval = stats.ttest_rel([run.metrics["cost"] for run in runs], rival).confidence_interval()
    rows = table(report, "comparison", "differences")
    assert (rows["teacher: cost"]["95% from"], rows["teacher: cost"]["95% to"]) == pytest.approx(interval)
    assert [rows[f"none: {name}"]["Result"] for name in ("runs held", "cost")] == ["wins", "wins"]
    assert table(report, "comparison", "means")["none"]["Settling time"] == "20 never settled"
    loser = sh.Report(spinner, controller="none", runs=20, compare="avo", sections="comparison")
    assert "none loses to avo on runs held (0% against 100%), cost (+" in str(loser)


def test_a_slow_rivals_kept_runs_are_those_of_this_scenario_and_seed(spinner):
    for seed, duration, pairs in (0, 2.0, 2), (0, 2.0, 2), (1, 2.0, 2), (1, 3.0, 2), (1, 3.0, 3):
        short = spinner.with_overrides({"duration": duration})
        options = {"controller": "none", "compare": "teacher", "sections": "comparison"}
        means = table(sh.Report(short, seed=seed, runs=pairs, **options), "comparison", "means")
        assert means["teacher"]["Cost"] == sh.campaign(short, "teacher", pairs, seed).metrics["cost"].mean()


def test_the_rule_table_counts_every_decision(report, runs, spinner_recognizer):
    rules = table(report, "recognizer", "rules").values()
    actions = np.concatenate([run.action for run in runs])
    assert sum(row["Fired"] for row in rules if row["Then"] == "coast") == (actions == "coast").sum()
    assert sum(row["Precedents"] for row in rules) == len(spinner_recognizer.precedents)
    assert table(report, "recognizer", "size")["Errors on the precedents"]["Value"] == 0


def test_a_wrong_rule_list_shows_its_errors(spinner, spinner_recognizer):
    wrong = spinner_recognizer.with_rules(spinner_recognizer.rules[-1:])
    report = sh.Report(spinner, controller=wrong, runs=1, sections="recognizer")
    barred = ~wrong.precedents.admissible[:, wrong.labels.index(wrong.rules[0].action)]
    assert table(report, "recognizer", "size")["Errors on the precedents"]["Value"] == barred.sum() > 100


def test_a_sweep_keeps_the_nominal_controller(report, spinner, spinner_recognizer):
    rows = table(report, "robustness", "sweeps")
    simulated = sh.campaign(spinner.with_overrides({"plant.sink": 0.0}), spinner_recognizer, 20, seed=3)
    assert rows["plant.sink 0.0"]["Median cost"] == np.sort(simulated.metrics["cost"])[9]
    assert rows["plant.sink ×16"]["Held"] == 0
    doubled = [row["Passed"] for name, row in rows.items() if name.startswith("sensor noise")]
    assert doubled[0] == 1 and doubled[-1] == 0 < min(doubled[:-1])


def test_the_worst_runs_command_repeats_it(report, command):
    worst = next(iter(table(report, "robustness", "worst").values()))
    assert command(*worst["To repeat it"].split()[1:], "--json").json["metrics"]["cost"] == worst["Cost"]


def test_the_listed_scenario_repeats_the_run(tmp_path, spinner_recognizer):
    run = sh.simulate(sh.scenario("spinner-kick", {"plant.sink": 1e-3}), spinner_recognizer)
    report = sh.Report(run, runs=2, sections=["repeating", "holding"])
    (tmp_path / "again.toml").write_text(report.data["sections"]["repeating"]["scenario"], "utf-8")
    assert sh.simulate(tmp_path / "again.toml", spinner_recognizer).metrics == run.metrics
    first, second = (row["Run 0"] for row in table(report, "holding", "recovery").values())
    assert 0 < first < 20 and second == run.metrics["settling_time"] - 200
    limit = table(report, "verdict", "requirements")["settling_time ≤ 220"]
    assert limit["Margin"] == 220 - run.metrics["settling_time"]


@pytest.mark.parametrize(("settings", "words"), [({}, "never settled"), ({"region.abort": 0.3}, "diverged")])
def test_a_lost_run_is_reported_in_words(settings, words):
    scenario = sh.scenario("spinner-kick", settings)
    report = sh.Report(scenario, controller="none", runs=4, compare=[])
    assert not report.passed and f"4 {words}" in str(report)
    assert set(list(table(report, "holding", "holding")["Settling time"].values())[1:]) == {words}
    assert table(report, "verdict", "requirements")["settling_time ≤ 220"]["Measured"] == words
    assert (table(report, "holding", "pointing")["wx APE"]["Over both"] == "diverged") == bool(settings)


def test_diverging_is_a_loss_and_so_is_a_lost_run_with_no_requirement(spinner, spinner_recognizer):
    free = spinner.with_overrides({"requirements": []})
    assert sh.Report(free, controller="none", runs=2, sections=[]).data["result"] == "FAIL"
    tight = free.with_overrides({"region.abort": 0.3})
    report = sh.Report(tight, controller="none", runs=20, compare=spinner_recognizer, sections="comparison")
    assert report.data["result"] == "FAIL" and "runs diverged (100% against 0%)" in str(report)


def test_a_short_run_claims_no_more_than_it_simulated(spinner):
    short = spinner.with_overrides({"duration": 30.0})
    assert "2 of 2 runs ended inside the stable region" in str(sh.Report(short, runs=2, sections=[]))
    with pytest.raises(sh.InputError, match="values by key"):
        sh.Report(short, sweeps="plant.sink")


def test_wheel_figures():
    run = sh.simulate("pointing", lambda x: "unload-" if x[2] > 9 else "coast", start=[0, 0, 12])
    rows = table(sh.Report(run, sections="cost"), "cost", "cost")
    assert (rows["Peak wheel momentum"]["Run 0"], rows["Unloads"]["Run 0"]) == (12, 1)


def test_a_rival_that_cannot_be_made_is_named_and_passed_over(spinner, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.tree", None)
    report = sh.Report(spinner, runs=3, compare=["tree", "none"], sections="comparison")
    assert "tree is left out. The controller tree needs scikit-learn" in left_out(report, "comparison")
    assert list(table(report, "comparison", "means")) == ["avo", "none"]


def test_a_record_whose_controller_cannot_be_made_says_why(spinner, monkeypatch):
    run = sh.simulate(spinner, "none")
    run = replace(run, controller=replace(run.controller, name="tree"))
    monkeypatch.setitem(sys.modules, "sklearn.tree", None)
    assert "needs scikit-learn" in left_out(sh.Report(run, sections=[]), "verdict")


def test_precedents_from_a_log_are_tested_on_rows_held_back(pendulum):
    states = np.random.default_rng(0).uniform(-1, 1, (500, 2)) * [0.3, 0.9]
    rows = [[*state, "hard left" if state[0] > 0 else "hard right"] for state in states]
    sh.write_table("log.csv", ["angle", "rate", "action"], rows)
    report = sh.Report(sh.scenario(pendulum, {"synthesis.table": "log.csv"}), runs=2, sections="recognizer")
    assert "log.csv" in report.data["sections"]["recognizer"]["text"][0]
    held_back = table(report, "recognizer", "accuracy")["Held back from the log"]
    assert held_back["Count"] == 100 and held_back["The logged action"] > 0.95


def test_a_controller_with_memory_starts_each_run_afresh(spinner):
    class Once:
        fired = False

        def __call__(self, state):
            action, self.fired = "coast" if self.fired else "x+", True
            return action

    report = sh.Report(spinner, controller=Once(), runs=3, sections=["cost", "repeating"])
    assert set(list(table(report, "cost", "cost")["Impulse"].values())[1:]) == {0.1}
    assert table(report, "repeating", "settings")["The run that is drawn"]["Value"].startswith("sh.simulate(")


@pytest.mark.parametrize("kind", ["run", "campaign"])
def test_a_record_runs_no_code_unless_it_is_named(command, pendulum, kind):
    Path("law.py").write_text("open('ran', 'w').close()\ndef decide(x): return 'coast'")
    command(kind, pendulum, "--controller", "law.py", "--out", "record", *["--runs", 2] * (kind != "run"))
    Path("ran").unlink()
    closed = command("report", "record", "--json")
    assert closed.code == 1 and not Path("ran").exists()
    assert "pendulum_plant.py and law.py" in closed.json["sections"]["verdict"]["left_out"][0]
    assert "comparison" not in closed.json["sections"] and Path("record-report.html").exists()
    options = [
        "--out",
        "a.json",
        "--json",
        "--compare",
        "none",
        "--section",
        "comparison",
        "--paired-runs",
        2,
    ]
    options += ["--runs", 2] * (kind == "run")
    opened = command("report", "record", "--code", "law.py", "--code", "pendulum_plant.py", *options)
    assert "comparison" in opened.json["sections"] and not opened.json["sections"]["verdict"]["left_out"]
    assert command("report", "record", "--code", "law.py").code == 2


def test_a_record_that_no_longer_repeats_says_so(runs):
    stale = replace(runs[0], metrics=runs[0].metrics | {"cost": 1.0})
    assert "other results" in left_out(sh.Report(stale, runs=1, sections=[]), "verdict")
    assert not left_out(sh.Report(runs[0], runs=1, sections=[]), "verdict")


def test_a_section_plugs_in(monkeypatch, spinner):
    monkeypatch.setitem(SECTIONS, "more", lambda study: Section("More", ["Text."], [f"Seed {study.seed}."]))
    report = sh.Report(spinner, controller="none", runs=1, seed=7, sections="more")
    assert report.data["findings"][-1] == "Seed 7." and report.data["sections"]["more"]["text"] == ["Text."]


def test_no_share_is_rounded_up_to_all():
    assert [percent(share) for share in (1, 0.999997, 0.9962, 0.5)] == ["100%", "99.9997%", "99.62%", "50%"]
    assert percent(rounded_down(0.98769)) == "98.7%"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a.b", None),
        ("a.b=0, .5,1e-3", [0, 0.5, 0.001]),
        ("a.b=[0, 1]", [0, 1]),
        ("a.b=x1,x2.5", ["x1", "x2.5"]),
        ("a.b=[1, 2],[3,4]", [[1, 2], [3, 4]]),
        ("a.b=[[1, 2],[3,4]]", [[1, 2], [3, 4]]),
    ],
)
def test_sweeps_as_people_type_them(text, values):
    assert parse_sweep(text) == ("a.b", values)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--sweep", "plant.snk=1,2"], "Did you mean 'sink'"),
        (["--sweep", "plant.sink=-1"], "plant.sink"),
        (["--sweep", "plant.sink="], "1 to 100 values"),
        (["--sweep", "sensors.bias"], "it is zero"),
        (["--sweep", "synthesis.seed=1,2"], "keeps the controller"),
        (["--compare", "dedband"], "Did you mean 'deadband'"),
        (["--compare", "missing.json"], "missing.json"),
        (["--section", "cots"], "Did you mean 'cost'"),
        (["--out", "a.pdf"], "print the page"),
        (["--plot-format", "gif"], "png or svg"),
        (["--window", 1000], "225 s"),
        (["--probability", 95], "such as 0.95"),
        (["--runs", 0], "whole number"),
        (["--run", -1], "whole number"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(command, options, said):
    outcome = command("report", "spinner", *options)
    assert (outcome.code, list(Path().iterdir())) == (2, []) and said in outcome.err


@pytest.mark.parametrize("options", [["--seed", 1], ["--set", "dt=1"], ["--controller", "teacher"]])
def test_what_has_been_simulated_cannot_be_changed(command, runs, options):
    runs[0].save("a.run")
    assert "is already recorded" in command("report", "a.run", *options).err
