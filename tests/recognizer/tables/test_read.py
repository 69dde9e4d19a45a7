import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from steadyhold_core.errors import InputError
from steadyhold_recognizer.tables import delimited, read_states, read_table, table

CLEAN = "angle,rate,action\n0.125,-1.5,left\n1250.5,2,right\n-0.75,3e-06,влево\n"
STATES = [[0.125, -1.5], [1250.5, 2], [-0.75, 3e-6]]
ACTIONS = ["left", "right", "влево"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_column(name, *cells):
    return "".join(f"{cell},{line}\n" for cell, line in zip([name, *cells], CLEAN.splitlines(), strict=True))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


SAME = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "excel unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": "".join('"' + row.replace(";", '","') + '"\n' for row in EUROPEAN.splitlines()),
    "thousands": EUROPEAN.replace("1250", "1.250"),
    "title": "Bench test 4, second try\n" + CLEAN,
    "padded title": "Bench test;;\n;;\n" + EUROPEAN,
    "export details": "sep=,\nRate,100\nDate,2024-01-02\n\n" + CLEAN,
    "groups and units": "State,,Command\n" + CLEAN.replace("action\n", "action\nrad,rad/s,\n"),
    "empty rows": CLEAN.replace("left\n", "left\n\n  \n,,\n# checked\n") + ",,\n",
    "comment below the names": CLEAN.replace("action\n", "action\n\n# bench 2, cold\n"),
    "spaces": CLEAN.replace(",", " , ").replace("left", '"left"'),
    "savetxt": "# " + CLEAN.replace(",", "  "),
    "last comma": CLEAN.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-", "−"),
    "clock": with_column("Time (s)", 0, 0.1, 0.2),
    "dates": with_column("timestamp", "2024-01-02 10:00", "2024-01-02 10:01", "2024-01-02 10:02"),
    "pandas index": with_column("", 7, 2, 5),
    "remarks": with_column("note", "", '"two,\nlines"', "fine"),
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("batch", [1, 8192])
def test_a_table_as_people_save_it_reads_like_the_clean_one(saved, monkeypatch, form, batch):
    monkeypatch.setattr(delimited, "_BATCH_LINES", batch)
    found = read_table(saved(SAME[form]))
    assert found.feature_names == ("angle", "rate")
    assert found.states.tolist() == STATES
    assert found.actions.tolist() == ACTIONS


REFUSED = [
    (CLEAN.replace("2,right", ",right"), r"line 3, column 2 \(rate\): the cell is empty"),
    (CLEAN.replace("0.125", "NaN"), r"line 2, column 1 \(angle\): 'NaN' is not a finite"),
    (CLEAN.replace("0.125,-1.5", "n/a,n/a"), "line 2, column 1"),
    (CLEAN.replace("1250.5,2", "low,high"), "line 3, column 1"),
    (CLEAN.replace("0.125", "#DIV/0!"), "line 2, column 1"),
    (CLEAN.replace("0.125", "1e999"), "too large"),
    (CLEAN.replace("right", ""), "line 3, column 3 .* empty"),
    (CLEAN.replace("right", "#N/A"), "line 3, column 3 .* missing"),
    (CLEAN.replace("right", "Left"), "line 3: the action 'Left' is spelt 'left' on line 2"),
    (CLEAN.replace("left", '"left'), "line 2: .* quotes"),
    (CLEAN.replace("2,right", "right"), "line 3 has 2 cell"),
    (CLEAN.replace(".", ","), "decimal commas"),
    (CLEAN + CLEAN.replace("angle,rate", "rate,angle"), "line 5, column 1"),
    (CLEAN.replace("rate", "angle"), "both named 'angle'"),
    (CLEAN.encode("cp1251"), "--encoding.*cp1251"),
    (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    (EUROPEAN.replace("1250,5", "1.250"), "line 3, column 1 .* thousands"),
    ("x;action\n1,250;a\n2,500;b\n", "--decimal"),
    ("x;action\n950;a\n1.250;b\n", "'1.250' may be decimal or part thousands"),
    (",left\n1,right\n", "line 1, column 1 .* empty"),
    ("1,2,a\n0.5\n3,4,b\n", "line 2 has 1 cell"),
    ("0,1,2\n0.5,0.25,1\n0.1,0.2,0\n", "may number the columns"),
    (with_column("time", 0, 1, 0), "'time' may be the log's clock"),
    (with_column("gear", "low", "high", "low"), "'gear' holds text"),
    ("angle,rate,action\n", "no row of numbers"),
    ("", "empty"),
    (b"PK\x03\x04", "workbook"),
    ("#PERMISSIVE\n1,2\n", "#BEGIN N M"),
    ("#PERMISSIVE\n#BEGIN 1 1\n", "no rows"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=range(len(REFUSED)))
def test_a_faulty_or_ambiguous_table_is_refused_with_the_cause(saved, content, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read_table(saved(content))


def test_options_settle_what_is_ambiguous(saved):
    assert read_table(saved(EUROPEAN.encode("cp1251")), encoding="cp1251").actions.tolist() == ACTIONS
    assert read_table(saved("x;u\n1,250;a\n"), decimal=",").states.tolist() == [[1.25]]
    with pytest.raises(InputError, match="no text encoding"):
        read_table(saved(CLEAN), encoding="rot13")


def test_columns_of_a_log_can_be_picked(saved):
    log = saved("time,u,v,angle,reward\n0,1,a,0.5,9\n1,2,b,0.25,8\n")
    picked = read_table(log, features="Angle, time", action="u")
    assert picked.feature_names == ("angle", "time")
    assert (picked.states.tolist(), picked.actions.tolist()) == ([[0.5, 0], [0.25, 1]], [1, 2])
    joint = read_table(log, action=["u", "v"])
    assert (joint.actions.tolist(), joint.left_out) == (["(1, a)", "(2, b)"], ("time",))
    with pytest.raises(InputError, match="Did you mean 'angle'"):
        read_table(log, features=["angel"])
    with pytest.raises(InputError, match="both a feature and the action"):
        read_table(log, features=["u"], action="u")


def test_a_temperature_called_t_is_a_feature(saved):
    assert read_table(saved(with_column("T", 20, 25, 19))).feature_names == ("T", "angle", "rate")


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "1.0", "-2"], [1, 1, -2]),
        (["0,99999999999999999", "0e9999999999999999999"], [1, 0]),
        (["0,5", "1"], [0.5, 1.0]),
        (["0101", "101"], ["0101", "101"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["none", "2", "v1.2, b"], ["none", "2", "v1.2, b"]),
        (["é", "e\u0301"], ["é", "é"]),
    ],
)
def test_labels_are_integers_floats_or_text(saved, cells, labels):
    found = read_table(saved("x;u\n" + "".join(f"0,5;{cell}\n" for cell in cells))).actions.tolist()
    assert repr(found) == repr(labels)


def test_a_fault_far_down_a_file_is_found_on_its_line(saved):
    rows = ["1.5,2,a\n"] * 20_000
    rows[100], rows[19_000] = "\n", "1.5,x,a\n"
    with pytest.raises(InputError, match="line 19002, column 2"):
        read_table(saved("p,q,action\n" + "".join(rows)))


def test_a_table_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(table, "MAX_VALUES", 5)
    with pytest.raises(InputError, match="more than 5 values"):
        read_table(saved(CLEAN))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: cannot read"):
        read_table(tmp_path / "gone.csv")


def test_dtcontrol_inputs_make_one_label(saved):
    found = read_table(saved("#PERMISSIVE\n#BEGIN 2 2\n0,1,0.5,1.0\n0,1,0.0,1.0\n2,3,0.5,-1.0\n"))
    assert found.states.tolist() == [[0, 1], [0, 1], [2, 3]]
    assert found.actions.tolist() == ["(0.5, 1)", "(0.0, 1)", "(0.5, -1)"]


def scots_grid(space, *vectors):
    parts = [
        f"#VECTOR:{name}\n#BEGIN:{len(values)}\n" + "".join(f"{value!r}\n" for value in values) + "#END\n"
        for name, values in zip(["ETA", "LOWER_LEFT", "UPPER_RIGHT"], vectors, strict=True)
    ]
    return f"#SCOTS:{space}\n#TYPE:UNIFORMGRID\n#MEMBER:DIM\n{len(vectors[0])}\n" + "".join(parts)


SCOTS = (
    "#SCOTS:v0.2\n#TYPE:STATICCONTROLLER\n"
    + scots_grid("STATE_SPACE", [0.1, 2], [-0.30000000000000004, 10], [0.1, 14])
    + scots_grid("INPUT_SPACE", [1], [-1], [1])
    + "#TYPE:WINNINGDOMAIN\n#MATRIX:DATA\n#BEGIN:15 3\n3 0 2 \n5 1 \n14 2 \n#END\n"
)


def test_scots_indices_run_fastest_along_the_first_axis(saved):
    found = read_table(saved(SCOTS))
    assert found.states.tolist() == [[0, 10], [0, 10], [-0.3, 12], [0.1, 14]]
    assert found.actions.tolist() == [0, 2, 1, 2]
    assert_array_equal(read_states(saved(SCOTS), ["a", "b"]).states, found.states)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("14 2 \n#END\n", "14", "cut short"),
        ("14 2", "15 2", "line 43: .* below 15"),
        ("14 2", "14 3", "below 3"),
        ("#BEGIN:2\n0.1", "#BEGIN:2\n0", "no grid"),
        ("#MATRIX:DATA", "", "static controller"),
    ],
)
def test_a_damaged_scots_file_is_refused(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(SCOTS.replace(old, new)))


def test_states_are_matched_by_name_or_else_by_position(saved):
    assert_array_equal(read_states(saved(CLEAN), ["RATE", "angle"]).states, np.fliplr(STATES))
    assert read_states(saved(CLEAN), ["x0", "x1"]).states.tolist() == STATES
    assert read_states(saved("1,2\n3,4\n"), ["a", "b"]).states.tolist() == [[1, 2], [3, 4]]
    assert read_states(saved("x\n0,5\n1,5\n"), ["x"]).states.tolist() == [[0.5], [1.5]]
    with pytest.raises(InputError, match="no column is named 'speed'"):
        read_states(saved(CLEAN), ["angle", "speed"])
    with pytest.raises(InputError, match="2 columns of features where 3"):
        read_states(saved("1,2\n3,4\n"), ["a", "b", "c"])
