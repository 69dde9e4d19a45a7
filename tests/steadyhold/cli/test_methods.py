from itertools import product

import pytest

import steadyhold as sh
from steadyhold_recognizer.storage import KINDS

ROWS = [(*bits, "on" if sum(bits) > 2 else "off") for bits in product([0, 1], repeat=5)]


@pytest.fixture
def table(command):
    sh.write_table("bits.csv", [*"abcde", "action"], ROWS)


@pytest.mark.parametrize("method", [kind for kind in KINDS if kind != "rule-list"])
def test_each_method_fits_predicts_and_prints(command, table, method):
    fitted = command(
        "fit", "bits.csv", "--method", method, "--holdout", 0.25, "--out", "m.json", "--json"
    ).json
    assert (fitted["kind"], fitted["errors"], fitted["held_out"]["states"]) == (method, 0, 8)
    assert command("predict", "m.json", "bits.csv").out.split() == [row[-1] for row in ROWS]
    assert command("rules", "m.json").out.splitlines() == fitted["law"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "templet"], "Did you mean 'template'"),
        (["--method", "template", "--set", "degre=2"], "Did you mean 'degree'"),
        (["--method", "partitions", "--set", "trees=many"], "Give a whole number"),
        (["--method", "template", "--set", "terms=2", "--set", "allowance=0"], "No template was found"),
    ],
)
def test_bad_choices_exit_2_and_write_nothing(command, table, tmp_path, options, message):
    outcome = command("fit", "bits.csv", "--out", "m.json", *options)
    assert outcome.code == 2 and message in outcome.err and not (tmp_path / "m.json").exists()


def test_synth_prints_a_template_as_a_formula(command):
    assert "\ntx = -" in command("synth", "spinner", "--method", "template", "--out", "law.json").out
    assert command("run", "spinner", "--controller", "law.json").code == 0


def test_corrections_are_saved_as_precedents(command):
    command("run", "spinner-taught", "--out", "taught.run")
    assert command("corrections", "taught.run", "--out", "taught.json", "--table", "taught.csv").code == 0
    assert command("predict", "taught.json", "taught.csv").out.splitlines() == ["y+", "y-", "z+ strong"]


def test_the_worst_run_of_a_scenario_that_names_its_controllers_file_can_be_simulated_again(command):
    worst = command("campaign", "spinner-mistuned", "--runs", 3, "--json").json["worst"][0]
    assert command(*worst["command"].split()[1:], "--json").json["metrics"]["cost"] == worst["cost"]
