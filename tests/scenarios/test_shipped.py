"""Each shipped scenario gives the exit code, and the outcome, that the manual states."""

import re
from pathlib import Path

import pytest

from steadyhold_scenarios.loader import shipped_names

MANUAL = (Path(__file__).parents[2] / "docs" / "scenarios.md").read_text("utf-8")
DOCUMENTED = {
    name: (outcome, int(code))
    for name, outcome, code in re.findall(r"^\| `([\w-]+)` \|.*\| (held|not held) \| (\d) \|$", MANUAL, re.M)
}


def test_the_manual_lists_every_shipped_scenario():
    assert sorted(DOCUMENTED) == shipped_names()


# Those of one plant share a synthesis, so they share a test: two workers would each make it.
@pytest.mark.parametrize("plant", sorted({name.partition("-")[0] for name in shipped_names()}))
def test_a_run_gives_what_the_manual_says(command, plant):
    documented = {name: stated for name, stated in DOCUMENTED.items() if name.startswith(plant)}
    outcomes = {name: command("run", name, "--json") for name in documented}
    assert {name: (each.json["outcome"], each.code) for name, each in outcomes.items()} == documented
    assert command("synth", plant).code == 0
