"""The companion methods' parts of a report."""

import copy

import numpy as np

import steadyhold as sh


def part(name, section):
    """The section's tables, as lists of rows, and the whole of its data."""
    data = sh.Report(name, runs=5, sections=[section]).data["sections"][section]
    return {key: [list(row.values()) for row in table["rows"]] for key, table in data["tables"].items()}, data


def test_corrections_are_listed_with_what_they_changed():
    tables, _ = part("spinner-taught", "classifier")
    run = sh.simulate("spinner-taught")
    assert tables["corrections"][0][2] == run.controller.model.decide(run.measured[400])
    assert [row[4] for row in tables["corrections"]] == run.action[[400, 600, 800]].tolist()


def test_a_template_is_shown_as_its_formula(spinner):
    (tables, data), law = part("spinner-template", "classifier"), sh.companion(spinner, "template")
    sample = sh.precedents(spinner)
    assert law.describe()[-2] in str(data)
    assert (
        dict(tables["classifier"])["Errors on the precedents"]
        == (law.predict(sample.states) != sample.actions).sum()
    )


def test_a_badly_set_law_is_shown_tuned():
    _, given, tuned = part("spinner-mistuned", "tuning")[0]["tuning"][1]
    assert tuned < given / 5


def test_the_alarm_is_shown_to_switch_after_the_failure_and_to_meet_its_bound():
    tables, _ = part("spinner-alarm", "alarm")
    facts = dict(tables["alarm"])
    assert facts["Runs that switched"] == "5 of 5" and 80 < facts["Earliest switch"] < 200
    assert [row[-1] for row in tables["alarm-errors"]] == ["met", "met"]


def test_signals_lists_and_sizes_are_shown(two_lists):
    rules, short = copy.copy(two_lists), sh.scenario("spinner", {"duration": 20.0})
    sizes = [{"rules": count, "faces": count, "cost": 9 / count, "held": count / 6} for count in (6, 3)]
    rules.notes = {"sizes": sizes, "tolerance": "2% of the cost"}
    report = sh.Report(short, controller=rules, runs=2, sections=["recognizer"])
    data = report.data["sections"]["recognizer"]
    tables = {key: [list(row.values()) for row in table["rows"]] for key, table in data["tables"].items()}
    measured = np.vstack([sh.simulate(short, rules, run=run).measured for run in range(2)])
    roll = measured[:, 0] + 0.5 * measured[:, 1]
    assert tables["signals"][0][:2] == ["roll", "wx + 0.5 * wy"] and tables["signals"][0][-1] == roll.max()
    assert tables["rules"][0][2] == "tx = 1" and tables["rules"][0][4] == (roll <= -0.002).sum()
    assert sum(row[4] for row in tables["rules"]) == 2 * len(measured)
    assert tables["cost-by-size"] == [[3, 3, 3.0, 0.5], [6, 6, 1.5, 1.0]]
    assert "on average. Tolerance: 2% of the cost." in str(report.data)
