import csv

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from steadyhold_recognizer.tables import read_table, write_table

texts = st.text(st.sampled_from("aA1.,;-+=@'\"# \t\r\né\u0301|"), min_size=1, max_size=5)
doubles = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(doubles, doubles, texts), min_size=1, max_size=5))
@example([(0.1, np.nextafter(0.1, 1), "Left"), (5e-324, 1.0, "left"), (0.0, 0.0, "nan")])
@example([(0.0, 0.0, "1"), (0.0, 1.0, "2")])
def test_doubles_and_text_survive_the_round_trip(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round trip.csv"
    write_table(path, ["-a", "b, c", "action"], rows)
    found = read_table(path)
    assert found.feature_names == ("-a", "b, c")
    assert [(*state, label) for state, label in zip(found.states, found.actions, strict=True)] == rows


def test_text_cannot_be_a_formula_but_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "out.csv", ["=x", 0, "u"], [[np.float64(-0.1), np.int64(-3), np.str_("+x")]])
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'=x", "'0", "u"], ["-0.1", "-3", "'+x"]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["x"], ([1 / n] for n in (1, 0)))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
