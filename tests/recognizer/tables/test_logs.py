"""Logs as instruments write them: where the data is, and which columns count."""

import numpy as np
import pytest

import steadyhold as sh

LEVELS, PUMP = [0.3, 0.7, 1.2, 1.5, 0.8, 1.3], [1, 1, 0, 0, 1, 0]


def rows(pattern):
    return "".join(
        pattern.format(n=n, time=n / 2, level=level, pump=PUMP[n]) for n, level in enumerate(LEVELS)
    )


@pytest.fixture
def read(tmp_path):
    def written_and_read(text, **options):
        (tmp_path / "log.csv").write_text(text, newline="")
        return sh.read_table(tmp_path / "log.csv", **options)

    return written_and_read


DETAILS = "Logger\t\nVersion\t2\nDate\t2020/02/02\n***End***\t\n\t\n"
CHANNELS = "Samples\t6\t6\t\nDimension\tTime\tTime\t\nOrigin\t0.0\t0.0\t\n***End***\t\t\t\n"
# Each with its feature, its action and the lines that are mentioned.
LOGS = {
    "blocks of details, and a column of no remarks": (
        DETAILS + CHANNELS + "Seconds\tLevel\tPump\tComment\n" + rows("{time:f}\t{level:f}\t{pump:f}\n"),
        *("Level", "Pump", []),
    ),
    "settings beside the units": (
        "X,CH1,CH2,Start,Increment,\r\nSequence,Volt,Volt,-1e-03,2e-06,\r\n"
        + rows("{n},{level:e},{pump:e},\r\n"),
        *("CH1", "CH2", ["line 2"]),
    ),
    "cut in its last line": (rows("7,{n}00,{pump},{level}\r\n") + "7", "x3", "x2", ["line 7"]),
    "cut in its last number": (rows("{pump},{level}\n") + "1,-", "x1", "x0", ["line 7"]),
    "joined in its first line": ("4,1\n" + rows("{time},{level},{pump}\n"), "x1", "x2", ["line 1"]),
    "hundreds of details": (
        "".join(f"setting {n},{n}\n" for n in range(900)) + "level,pump\n" + rows("{level},{pump}\n"),
        *("level", "pump", []),
    ),
    "a detail as wide as the names": (
        "Operator,Kim\nlevel,pump\n" + rows("{level},{pump}\n"),
        "level",
        "pump",
        [],
    ),
    "units of any spelling": (
        "level,pump\nfathoms,flag\n" + rows("{level},{pump}\n"),
        "level",
        "pump",
        ["line 2"],
    ),
    "a total": (
        "day,level,pump\n" + rows("2024-01-1{n},{level},{pump}\n") + "Total,5.8,3\n",
        "level",
        "pump",
        ["line 8"],
    ),
    "numbers for names": ("x-axis,1,2\ns,V,V\n" + rows("{time},{level},{pump}\n"), "1", "2", ["line 2"]),
    "a closing line": ("level,pump\n" + rows("{level},{pump}\n") + "End\n\n", "level", "pump", ["line 8"]),
}


@pytest.mark.parametrize("name", LOGS)
def test_the_data_is_found_and_what_is_passed_over_is_mentioned(read, name):
    text, feature, action, mentioned = LOGS[name]
    table = read(text, features=feature, action=action)
    assert (table.states.ravel().tolist(), table.actions.tolist()) == (LEVELS, PUMP)
    assert [line.partition(",")[0] for line in table.passed_over] == mentioned


def test_logs_may_be_joined(read):
    assert read(2 * ("level,pump\n" + rows("{level},{pump}\n"))).actions.tolist() == 2 * PUMP


@pytest.mark.parametrize("name", ["idx", "Nr", "k"])
def test_a_row_number_is_left_out_whatever_its_name(read, name):
    table = read(f"{name},timestamp,pitch,action\n" + rows("{n},{time},{level},{pump}\n"))
    assert (table.feature_names, table.left_out) == (("pitch",), (name, "timestamp"))


def columns(**named):
    return ",".join(named) + "\n" + "".join(f"{a},{b},{c}\n" for a, b, c in zip(*named.values(), strict=True))


@pytest.mark.parametrize(
    "clock",
    [{"millis": np.cumsum(np.random.default_rng(0).integers(5, 50, 600))}, {"step": np.arange(600) % 50}],
)
def test_what_may_be_a_clock_is_asked_about(read, clock):
    with pytest.raises(sh.InputError, match="may be the log's clock or counter"):
        read(columns(level=LEVELS * 100, **clock, action=PUMP * 100) + "1,2")


@pytest.mark.parametrize("name", ["T", "t", "T (K)"])
@pytest.mark.parametrize("cycling", [40, 4000])
def test_a_temperature_that_rises_and_then_cycles_is_a_feature(read, name, cycling):
    warmth = np.concatenate([np.linspace(10, 19.9, 400), 20 + np.sin(np.arange(cycling) / 2)])
    text = columns(**{name: warmth}, draught=np.cos(7 * np.arange(len(warmth))), action=warmth < 20)
    assert read(text).feature_names == (name, "draught")


@pytest.mark.parametrize("last", [np.full(60, 5), np.random.default_rng(0).random(60)])
@pytest.mark.parametrize("option", [(), ("--action", "volts")])
def test_an_unlikely_action_column_is_refused(command, tmp_path, last, option):
    (tmp_path / "log.csv").write_text(columns(level=np.sin(np.arange(60)), pump=PUMP * 10, volts=last))
    outcome = command("fit", "log.csv", "--out", "rules.json", *option)
    assert outcome.code == 2 and "Likelier columns: pump." in " ".join(outcome.err.split())


def test_fit_and_predict_mention_a_fragment(command, tmp_path):
    (tmp_path / "log.csv").write_text("time,level,action\n" + rows("{time},{level},{pump}\n") + "3.")
    assert "line 8, an incomplete last row: '3.'" in command("fit", "log.csv", "--out", "rules.json").out
    assert "line 8" in command("predict", "rules.json", "log.csv").err
