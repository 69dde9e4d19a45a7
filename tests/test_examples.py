import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh

EXAMPLES = Path(__file__).parents[1] / "examples"
REACTOR = EXAMPLES / "reactor"


@pytest.fixture
def printed(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(script):
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_reactor_rests_at_its_target_and_is_lost_without_control():
    reactor = sh.scenario(REACTOR / "reactor.toml")
    assert reactor.world.is_compiled
    assert np.allclose(sh.propagate(reactor, [500, 350], ["steady"])[-1], [500, 350], atol=0.01)
    assert not sh.campaign(reactor, "none", runs=50).metrics["held"].any()


def test_a_controller_file_holds_the_reactor(command):
    simulated = command("run", REACTOR / "reactor.toml", "--controller", REACTOR / "thermostat.py", "--json")
    assert (simulated.code, simulated.json["metrics"]["held"]) == (0, True)


@pytest.mark.long
def test_a_function_and_the_synthesized_rules_hold_the_reactor(printed):
    assert re.findall(r"(\w+): held 20 of 20", printed("reactor/own_controller.py")) == ["two_level", "avo"]


def test_rules_from_a_log_hold_the_reactor(printed):
    assert "Held 300 of 300" in printed("reactor/from_log.py")


def test_rules_from_logged_episodes_solve_an_outside_environment(printed):
    assert float(printed("mountain_car.py").split()[-1]) >= -110


def test_a_one_line_expert_becomes_two_rules_that_never_drop_the_pole(printed):
    words = printed("cartpole.py").split()
    assert (words[:2], words[-1]) == (["2", "rules"], "500.0")
