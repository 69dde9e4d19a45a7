"""Passing means one thing, in the library, the text, the JSON, the exit code and the report."""

import warnings
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh

KICK = '{ time = %g, kind = "kick", change = [0.0, 0.0, 0.0] }'
# Under each: the controller, the result, and words that say why.
CASES = {
    "nothing stated, held": (["requirements=[]"], "avo", "PASS", "held (by default)"),
    "nothing stated, lost": (["requirements=[]"], "none", "FAIL", "held (by default)"),
    "only fuel, lost": (['requirements=[{ metric = "impulse", max = 1.0 }]'], "none", "FAIL", "by default"),
    "loss allowed": (['requirements=[{ metric = "diverged", max = 0 }]'], "none", "PASS", "diverged ≤ 0"),
    "loss required, but diverged": (
        ['requirements=[{ metric = "held", max = 0 }]', "region.abort=0.2"],
        "none",
        "FAIL",
        "diverged",
    ),
    "ends before settle": (["duration=74.75"], "avo", "NOT JUDGED", "before region.settle = 75 s"),
    "ends at settle": (["duration=75"], "avo", "PASS", "held"),
    "ends before after": (
        ['requirements=[{ feature = "wx", max = 1.0, after = 301.0 }]'],
        "avo",
        "NOT JUDGED",
        "beyond 301 s",
    ),
    "ends at an event": ([f"events=[{KICK % 300}]"], "avo", "NOT JUDGED", "the event at 300 s"),
    "ends after an event": ([f"events=[{KICK % 299.75}]"], "avo", "PASS", "held"),
    "lost before an event": ([f"events=[{KICK % 400}]"], "none", "FAIL", "the event at 400 s"),
    "diverged before settle": (
        ["duration=50", "region.abort=0.2", f"events=[{KICK % 1}]", "events.0.change=1"],
        "none",
        "FAIL",
        "diverged",
    ),
}


@pytest.fixture
def rules(command, spinner_recognizer):
    spinner_recognizer.save("rules.json")
    return "rules.json"


@pytest.mark.parametrize("case", CASES)
def test_every_command_gives_the_same_verdict(command, rules, case):
    settings, controller, result, why = CASES[case]
    simulated = ["spinner", "--controller", rules if controller == "avo" else controller]
    simulated += [word for setting in settings for word in ("--set", setting)]
    report = ["--section", "verdict", "--out", "report.json"]
    passed = result == "PASS"
    for arguments in (
        ["run", *simulated, "--out", "a.run"],
        ["replay", "a.run"],
        ["campaign", *simulated, "--runs", 5, "--out", "a.campaign"],
        ["report", *simulated, "--runs", 5, *report],
        ["report", "a.run", *report],
        ["report", "a.campaign", *report],
    ):
        data, text = command(*arguments, "--json"), command(*arguments)
        assert (data.json["result"], data.json["passed"]) == (result, passed), arguments
        assert data.code == text.code == (0 if passed else 1)
        assert result in text.out
        assert why in (Path("report.json").read_text("utf-8") if arguments[0] == "report" else text.out)
    campaign = sh.load_campaign("a.campaign")
    assert sh.load_run("a.run").passed == campaign.passed == campaign.passing[0] == passed


def test_a_short_run_is_never_called_held(command, rules):
    short = ["spinner", "--controller", rules, "--set", "duration=50"]
    assert command("run", *short, "--json").json["outcome"] == "too short to judge"
    assert command("campaign", *short, "--runs", 5, "--json").json["held"] is None
    assert "runs held" not in command("campaign", *short, "--runs", 5).out
    # It settles in time only because the kicks never come.
    assert not any(
        each.passed for each in sh.simulate(sh.scenario("spinner-kick", {"duration": 100.0})).verdicts
    )
    assert command("run", "spinner-kick", *short).out.endswith("Not judged: spinner-kick, spinner.\n")


def test_a_campaign_rounds_its_bound_down(command, rules):
    # With no failure in n runs, the bound is 0.05 ** (1 / n): here 0.97048695.
    assert "at least 97.0486% " in command("campaign", "spinner", "--controller", rules, "--runs", 100).out


def write_log(scenario, sign):
    """A pendulum's log, of a law that pushes against the lean or, with sign = -1, along with it."""
    states = np.random.default_rng(0).uniform(-1, 1, (300, 2)) * sh.scenario(scenario).region.envelope
    actions = np.where(sign * (states @ [3.0, 1.0]) > 0, "hard left", "hard right")
    sh.write_table("log.csv", ["angle", "rate", "action"], zip(*states.T, actions, strict=True))


@pytest.mark.parametrize("method", ["avo", "partitions", "potential", "template"])
def test_synth_fails_with_a_controller_that_loses_runs(command, pendulum, method):
    write_log(pendulum, -1)
    arguments = ["synth", pendulum, "--table", "log.csv", "--method", method, "--out", "made.json"]
    data, text = command(*arguments, "--json"), command(*arguments)
    trial = data.json["trial"]
    assert (data.code, text.code, data.json["passed"], trial["held"]) == (1, 1, False, 0)
    assert f"Held 0 of {trial['runs']:,} fresh runs" in text.out
    assert trial["left_by"]["angle"] == trial["runs"]
    assert command("run", pendulum, "--controller", "made.json", "--run", trial["first_lost"]).code == 1


def test_synth_counts_what_a_campaign_counts(command, pendulum):
    write_log(pendulum, -1)
    settings = ["--set", "synthesis.table=log.csv", "--set", "region.abort=[3.5, 20.0]"]
    trial = command("synth", pendulum, *settings, "--json").json["trial"]
    simulated = command("campaign", pendulum, *settings, "--json").json
    assert [trial[key] for key in ("runs", "held", "diverged")] == [
        1000,
        simulated["held"],
        simulated["diverged"],
    ]
    assert trial["diverged"] > 0


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["spinner"], 0, "Held 1,000 of 1,000 fresh runs of 300 s."),
        (["spinner-stuck"], 0, "1,000 of 1,000 fresh runs of 300 s, without the events."),
        (["spinner", "--set", "duration=1"], 0, "of 300 s, lengthened"),
        (["spinner", "--set", 'requirements=[{ metric = "impulse", max = 1.0 }]'], 1, "missed: impulse ≤ 1"),
    ],
)
def test_synth_says_what_it_tried(command, arguments, code, words):
    outcome = command("synth", *arguments)
    assert outcome.code == code
    assert words in outcome.out


def test_synthesize_gives_its_trial_and_warns_of_lost_runs(pendulum, spinner):
    write_log(pendulum, -1)
    with pytest.warns(RuntimeWarning, match="Held 0 of 1,000") as caught:
        rules = sh.synthesize(sh.scenario(pendulum, {"synthesis.table": "log.csv"}))
    assert (rules.trial.held, rules.trial.passed, caught[0].filename) == (0, False, __file__)
    assert rules.with_rules(rules.rules).trial is None
    with warnings.catch_warnings(action="error"):
        trial = sh.synthesize(spinner).trial
    assert (trial.held, trial.runs, trial.passed) == (1000, 1000, True)


def test_a_run_does_not_wait_for_a_trial(command, monkeypatch):
    monkeypatch.setattr("steadyhold.design.trial.trial", None)
    assert command("run", "spinner").code == 0


@pytest.mark.parametrize(
    "setting",
    # Beyond 0.53 rad gravity outweighs the motor; and no start gets in within a step.
    ["region.start=[0.8, 0.3]", "region.settle=0.02"],
)
@pytest.mark.parametrize("reach", ["--reach", "--no-reach"])
def test_a_set_is_no_proof_while_a_start_is_lost(command, pendulum_proof, setting, reach):
    scenario, recognizer, whole = pendulum_proof
    recognizer.save("rules.json")
    subject = [scenario.source, "--controller", "rules.json", "--set", setting]
    searching = ["prove", *subject, reach, "--budget", 5000, "--out", "a.cert", "--escape", "a.run"]
    outcome = command(*searching, "--json")
    assert (outcome.code, outcome.json["passed"], outcome.json["holds"]) == (1, False, False)
    assert outcome.json["region_share"] > 0.5 * whole.region_share
    assert command("replay", "a.run").code == 1
    checked = command("prove", *subject, "--check", "a.cert")
    assert checked.code == 1
    assert "Not proved: a real run" in checked.out
    assert "an invariant set covers" in checked.out
    assert "Proved" not in checked.out


def test_a_run_that_is_only_short_is_no_escape(pendulum_proof):
    scenario, recognizer, _ = pendulum_proof
    assert sh.prove(scenario.with_overrides({"duration": 0.02}), recognizer, reach=False).passed


@pytest.mark.parametrize("name", ["run", "report"])
def test_a_record_too_large_is_refused_before_any_work(command, name):
    Path("wide.py").write_text("raise SystemExit('loaded')")
    Path("wide.toml").write_text(
        f'dt = 1.0\nduration = 2e7\nplant.model = "wide.py"\nactions.idle = 0.0\n'
        f"region = {{ target = {[0.0] * 32}, half_width = 1.0, start = 1.0, settle = 1.0 }}"
    )
    outcome = command(name, "wide")
    assert outcome.code == 2
    assert "they take 15.6 GB" in outcome.err  # 20 million times 97 doubles and an int32


def test_a_perfect_score_on_held_out_rows_is_not_called_certain():
    from steadyhold_core.confidence import clopper_pearson
    from steadyhold_recognizer.held_out import HeldOut

    assert "at least 99.9%" in str(HeldOut(8000, 8000, 1.0, clopper_pearson(8000, 8000), 0.95))


def test_synth_counts_the_rows_of_a_log_that_were_overruled(command, pendulum):
    rows = ["0.1,0,hard left"] * 5 + ["-0.1,0,hard right"] * 5 + ["0.1,0,coast"]
    Path("log.csv").write_text("\n".join(["angle,rate,action", *rows]))
    log = command("synth", pendulum, "--table", "log.csv", "--json").json["log"]
    assert (log["rows"], log["errors"], log["overruled"]) == (11, 1, 1)
