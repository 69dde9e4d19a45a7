from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh


def test_a_campaign_comes_back_whole(tmp_path, spinner, spinner_recognizer):
    simulated = sh.campaign(spinner.with_overrides({"region.abort": 0.085}), spinner_recognizer, 50, seed=3)
    simulated.save(tmp_path / "many")
    opened = sh.load_campaign(tmp_path / "many")
    assert 0 < opened.metrics["diverged"].sum() < 50
    np.testing.assert_equal(opened.metrics, simulated.metrics)
    assert (opened.seed, opened.scenario.overrides) == (3, {"region.abort": 0.085})
    np.testing.assert_equal(list(map(vars, opened.verdicts)), list(map(vars, simulated.verdicts)))
    assert opened.controller.model.rules == spinner_recognizer.rules


def test_the_name_chooses_between_a_table_and_a_stored_campaign(command):
    for name in ("a.CSV", "a.campaign"):
        command("campaign", "spinner", "--controller", "none", "--runs", 3, "--out", name)
    assert Path("a.CSV").read_text().startswith("run,passed,")
    assert sh.load_campaign("a.campaign").runs == 3
    assert "a recorded campaign, not a run" in command("replay", "a.campaign").err


def test_a_damaged_campaign_is_refused(tmp_path):
    simulated, path = sh.campaign("spinner", "none", 3), tmp_path / "many"
    replace(simulated, metrics=simulated.metrics | {"cost": np.zeros(2)}).save(path)
    with pytest.raises(sh.InputError, match="damaged"):
        sh.load_campaign(path)
    simulated.save(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(sh.InputError, match="damaged"):
        sh.load_campaign(path)
