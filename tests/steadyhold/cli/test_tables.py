import re
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh

LOG = """time,angle,rate,action
0,-1.5,2e-6,+z
1,1.5,1e-6,-z
2,0.25,3e-6,coast
3,0.25,3e-6,-z
4,0,1e-6,coast
"""


@pytest.fixture
def run(command):
    """Run a command in a folder with log.csv and the rules.json fitted to it."""

    def said(line, code=0):
        outcome = command(*line.split())
        assert outcome.code == code, outcome.err
        return outcome.err if code else outcome.json if "--json" in line else outcome.out

    Path("log.csv").write_text(LOG)
    said("fit log.csv --out rules.json")
    return said


def test_fit_reports_the_table_and_the_rules(run):
    result = run("fit log.csv --out rules.json --holdout 0.5 --json")
    saved = sh.load("rules.json")
    counts = [result[key] for key in ("rows", "states", "states_with_several_actions", "rules", "errors")]
    assert counts == [5, 4, 1, 3, 0]
    assert (result["features"], result["left_out"]) == (["angle", "rate"], ["time"])
    assert (result["faces"], result["least_radius"]) == (saved.face_count, saved.least_radius)
    assert (result["capacity"]["model_at_least"], result["held_out"]["states"]) == (8, 2)
    text = run("fit log.csv --out rules.json --features rate,angle --holdout 0.5")
    assert "1 of them with several" in text and "rate, angle" in text and "95% confidence" in text
    assert "its range" in text and "its range" not in run("fit log.csv --out rules.json --set scale=2")


@pytest.mark.parametrize(("encoding", "option"), [("utf-16", ""), ("cp1251", "--encoding cp1251")])
def test_a_spreadsheet_gives_the_same_controller_file(run, encoding, option):
    sheet = "Опыт 7;;;\n;;;\n" + LOG.replace(",", ";").replace(".", ",") + ";;;\n"
    Path("sheet.csv").write_text(sheet, encoding=encoding, newline="\r\n")
    run(f"fit sheet.csv --out sheet.json {option}")
    assert Path("sheet.json").read_text() == Path("rules.json").read_text()


def test_predict_matches_columns_by_name(run):
    Path("new.csv").write_text("rate,note,angle\n1e-6,a,1.5\n2e-6,b,-1.5\n2e-6,c,-9\n")
    assert run("predict rules.json new.csv").split() == ["-z", "+z", "+z"]
    assert run("predict rules.json new.csv --json") == {
        "rows": 3,
        "outside_range": 1,
        "actions": ["-z", "+z", "+z"],
    }
    run("predict rules.json new.csv --out answers.csv")
    answers = sh.read_table("answers.csv")
    assert (answers.states[:, 0].tolist(), answers.actions.tolist()) == ([1.5, -1.5, -9], ["-z", "+z", "+z"])


def test_printed_rules_select_the_same_rows_for_a_tiny_feature(run):
    rng = np.random.default_rng(0)
    values, labels = (1e-6 + 1e-15 * rng.random(40)).tolist(), rng.choice(["a", "b"], 40).tolist()
    sh.write_table("tiny.csv", ["x", "action"], zip(values, labels, strict=True))
    run("fit tiny.csv --out tiny.json")
    printed = re.findall(r"(?:if (.*) then|otherwise) (\w)", run("rules tiny.json"))
    assert [
        next(label for test, label in printed if eval(test or "True", {"x": x})) for x in values
    ] == labels
    listed = run("rules tiny.json --json")["rules"]
    assert len(listed) == len(printed)
    assert listed[-1] == {"lower": [None], "upper": [None], "action": printed[-1][1]}


def test_explain_takes_negative_values(run):
    assert run("explain rules.json -1.5 2e-6").startswith("+z, by rule")
    result = run("explain rules.json --json -1.4,2e-6")
    assert (result["action"], result["nearest_precedents"]) == ("+z", [[-1.5, 2e-6]])


def test_export_writes_the_c_source(run):
    assert run("export rules.json --out rules.c --prefix roll --json")["function"] == "roll_decide"
    assert Path("rules.c").read_text() == sh.to_c(sh.load("rules.json"), "roll")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit log.csv --out log.csv", "would overwrite"),
        ("fit log.csv --out link.csv", "would overwrite"),
        ("fit log.csv --out new/../log.csv", "would overwrite"),
        ("predict rules.json log.csv --out log.csv", "would overwrite"),
        ("predict rules.json log.csv --out rules.json", "would overwrite"),
        ("export rules.json --out rules.json", "would overwrite"),
        ("fit gone.csv --out rules.json", "gone.csv: cannot read"),
        ("fit log.csv --out rules.json --action acton", "Did you mean 'action'"),
        ("fit log.csv --out rules.json --margin 2", "margin"),
        ("fit log.csv --out rules.json --holdout 1", "between 0 and 1"),
        ("predict log.csv rules.json", "not a controller"),
        ("explain rules.json 1", "each of angle, rate"),
        ("explain rules.json 1 nan", "each of angle, rate"),
    ],
)
def test_bad_input_exits_2_and_loses_nothing(run, line, message):
    Path("link.csv").symlink_to("log.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, code=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_noisy_log_gets_held_out_accuracy_and_its_stray_rows_listed(run):
    states = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    actions = np.where(states[:, 0] + 0.5 * states[:, 1] > 0, "left", "right")
    stray = np.flatnonzero(states[:, 0] + 0.5 * states[:, 1] > 0.5)[[3, 20]]
    actions[stray] = "right"
    sh.write_table("noisy.csv", ["angle", "rate", "fuel", "action"], zip(*states.T, actions, strict=True))
    result = run("fit noisy.csv --out noisy.json --set-aside 0.02 --json")
    assert (result["set_aside"], result["errors"], result["rules"]) == (stray.tolist(), 2, 2)
    assert (result["signals"], result["unused"]) == ({"s1": "angle + 0.5 * rate"}, ["fuel"])
    assert 0.9 < result["held_out"]["accuracy"] < 1
    assert run("rules noisy.json").startswith("s1 = angle + 0.5 * rate\n1. if s1")
    assert "admit 1 of the 2 actions" in run("rules noisy.json")
    assert run("explain noisy.json 0.5 1 0 --json")["signals"] == {"s1": 1.0}
    plain = run("fit noisy.csv --out plain.json --plain --holdout 0 --json")
    assert (plain["signals"], plain["shrunk_cubes"], plain["held_out"]) == ({}, 0, None)


def test_fit_takes_the_users_signals_and_a_list_for_each_action_column(run):
    states = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    levels = np.digitize(states, [-0.3, 0.3])
    rows = zip(*states.T, (states**2).sum(axis=1) > 0.5, *levels.T, strict=True)
    sh.write_table("ring.csv", ["x", "y", "out", "fan", "pump"], rows)
    fit = "fit ring.csv --out ring.json --features x,y --holdout 0"
    result = run(f"{fit} --action out --signal r2=x**2+y**2 --signal idle=x*y --json")
    assert (result["rules"], result["signals"], result["unused"]) == (2, {"r2": "x**2+y**2"}, ["idle"])
    assert "6 in 2 lists" in run(f"{fit} --action fan,pump")
    assert "otherwise pump = " in run("rules ring.json")
    assert "names 'z', which is no feature" in run(f"{fit} --signal s=x+z", code=2)
    assert "a new name and an expression" in run(f"{fit} --signal x+y", code=2)
