"""Files that the released version stored open whole, and hold what they held then."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh

RELEASED = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED / "expected.json").read_text("utf-8"))


def stored_arrays(name):
    with np.load(RELEASED / name) as archive:
        arrays = dict(archive)
    metrics = {key.removeprefix("metric."): arrays[key] for key in arrays if key.startswith("metric.")}
    return arrays, metrics


@pytest.mark.parametrize("name", EXPECTED["actions"])
def test_a_classifier_gives_the_actions_that_it_gave(name):
    assert sh.load(RELEASED / name).predict(EXPECTED["probes"]).tolist() == EXPECTED["actions"][name]


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_run_keeps_its_steps_its_metrics_and_its_verdict(command, name):
    run, expected = sh.load_run(RELEASED / name), EXPECTED["runs"][name]
    assert (run.metrics["cost"], run.steps) == (expected["cost"], expected["steps"])
    assert run.state[-1].tolist() == expected["last_state"]
    arrays, metrics = stored_arrays(name)
    np.testing.assert_equal(run.metrics, metrics)
    for array in ("state", "features", "measured", "action_index", "applied"):
        np.testing.assert_array_equal(getattr(run, array), arrays[array])
    replayed = command("replay", RELEASED / name, "--json")
    assert (replayed.code, replayed.json["metrics"]["cost"]) == (0, expected["cost"])
    run.save("again.run")
    np.testing.assert_equal(sh.load_run("again.run").metrics, metrics)


def test_the_campaign_keeps_its_metrics():
    campaign = sh.load_campaign(RELEASED / "fifty.campaign")
    assert (campaign.runs, campaign.passed) == (50, True)
    assert campaign.metrics["cost"].mean() == pytest.approx(EXPECTED["campaign_mean_cost"], rel=1e-14)
    np.testing.assert_equal(campaign.metrics, stored_arrays("fifty.campaign")[1])


@pytest.mark.parametrize("name", [*EXPECTED["runs"], "fifty.campaign"])
def test_a_record_is_reported_on(name):
    assert sh.Report(RELEASED / name, sections=[]).data["result"] == "PASS"


def test_the_certificate_proves_what_it_proved():
    proof = sh.check_certificate(*(RELEASED / f"pendulum.{kind}" for kind in ("toml", "json", "cert")))
    assert proof.holds
    assert proof.region_share == pytest.approx(EXPECTED["certificate_share"], rel=1e-12)


@pytest.mark.parametrize("controller", ["deadband.json", "spinner.json"])
def test_a_controller_holds_the_scenario_that_it_was_made_for(controller):
    assert sh.campaign(RELEASED / "spinner-v1.toml", RELEASED / controller, runs=20).metrics["held"].all()


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_run_that_is_integrated_as_it_was_checks_bit_for_bit(name):
    assert sh.load_run(RELEASED / name).check(RELEASED / "pendulum_plant.py") is None


def test_a_run_that_would_be_integrated_differently_says_so(command):
    run = sh.load_run(RELEASED / "kick.run")
    replace(run, scenario=run.scenario.with_overrides({"substeps": 2})).save("finer.run")
    checked = command("replay", "finer.run", "--check")
    assert "would now be integrated differently" in checked.out and "the verdict is the same" in checked.out
    assert checked.code == 0 and "damaged" not in checked.out + checked.err


def test_an_earlier_integrator_excuses_no_other_difference():
    run = sh.load_run(RELEASED / "kick.run")
    run.measured[7, 0] += 1e-9
    assert (run.check().quantity, run.check().cause, run.check().is_harmless) == ("measured", None, False)
