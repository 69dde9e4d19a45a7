"""Each shipped scenario passes, with the outcome that the manual states."""

import re
from pathlib import Path

import pytest

import steadyhold as sh
from steadyhold_scenarios.loader import shipped_names

MANUAL = (Path(__file__).parents[2] / "docs" / "scenarios.md").read_text("utf-8")
DOCUMENTED = {
    name: (outcome, 0)
    for name, outcome in re.findall(r"^\| `([\w-]+)` \|.*\| (held|not held) \|$", MANUAL, re.M)
}


def test_the_manual_lists_every_shipped_scenario():
    assert sorted(DOCUMENTED) == shipped_names()


# Each of these needs a synthesis of its own.
LONG = {"spinner-rough", "spinner-one-pair", "spinner-alarm"}


def group_of(name):
    return name if name in LONG else name.partition("-")[0]


# Those that share a synthesis share a test: two workers would each make it.
@pytest.mark.parametrize(
    "plant",
    [
        pytest.param(group, marks=() if group == "spinner" else pytest.mark.long)
        for group in sorted(set(map(group_of, DOCUMENTED)))
    ],
)
def test_a_run_gives_what_the_manual_says(command, plant):
    documented = {name: stated for name, stated in DOCUMENTED.items() if group_of(name) == plant}
    outcomes = {name: command("run", name, "--json") for name in documented}
    assert {name: (each.json["outcome"], each.code) for name, each in outcomes.items()} == documented
    assert command("synth", plant).code == 0


def test_a_run_of_a_shipped_plant_replays_with_no_file_named_and_an_edited_one_does_not(command):
    command("run", "cruise", "--controller", "none", "--out", "shipped.run")
    assert sh.load_run("shipped.run").check() is None
    assert sh.scenario("cruise").world.is_compiled
    for path in sh.scenario("cruise").files:
        Path(path.name).write_text(path.read_text("utf-8") + "# Mine.\n", "utf-8")
    command("run", "cruise.toml", "--controller", "none", "--out", "own.run")
    with pytest.raises(sh.InputError, match="never executes code"):
        sh.load_run("own.run").check()
