import ctypes
import shutil
import subprocess

import numpy as np
import pytest

import steadyhold as sh
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.input_lists import InputList

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wmissing-prototypes", "-Werror"]


def compiled(source, folder, *flags):
    (folder / "rules.c").write_text(source, encoding="ascii")
    # With -nostdlib and no undefined symbols, a call to any library would fail to link.
    link = ["-shared", "-fPIC", "-nostdlib", "-Wl,--no-undefined"]
    subprocess.run(["cc", *STRICT, "-O2", *link, *flags, "rules.c", "-o", "rules.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "rules.so"))


def decisions(function, states):
    return [function((ctypes.c_double * len(state))(*state)) for state in states]


def strings(library, name, count):
    return [text.decode() for text in (ctypes.c_char_p * count).in_dll(library, name)]


def beside_every_face(recognizer, states):
    """Move a state that each rule decides onto each of its faces, and one double to either side."""
    fired = recognizer.rule_of(states)
    for position, rule in enumerate(recognizer.rules):
        for k, face in [*enumerate(rule.lower), *enumerate(rule.upper)]:
            if np.isfinite(face):
                for value in np.nextafter(face, [-np.inf, face, np.inf]):
                    yield np.where(
                        np.arange(states.shape[1]) == k, value, states[np.argmax(fired == position)]
                    )


@pytest.mark.parametrize("units", [[1, 1e-6, 1e12], [1e300, 1e-310, 0]])
def test_c_the_library_and_the_saved_file_agree_on_and_beside_every_face(tmp_path, units):
    rng = np.random.default_rng(0)
    states = rng.normal(size=(200, 3)) * units
    states[1] = np.nextafter(states[0], np.inf)
    recognizer = sh.Recognizer().fit(states, np.arange(200) % 5 * 10)
    recognizer.save(tmp_path / "rules.json")
    library = compiled(sh.to_c(recognizer), tmp_path)

    probes = np.array([*beside_every_face(recognizer, states), *states, *(states * 10)])
    labels = np.array(strings(library, "steadyhold_actions", 5), int)
    expected = recognizer.predict(probes).tolist()
    assert len(probes) == 3 * recognizer.face_count + 400 > 500
    assert labels[decisions(library.steadyhold_decide, probes)].tolist() == expected
    assert sh.load(tmp_path / "rules.json").predict(probes).tolist() == expected
    assert decisions(library.steadyhold_decide, np.diag([np.nan, np.inf, -np.inf])) == [-1] * 3


def test_a_companion_classifier_is_refused():
    with pytest.raises(sh.InputError, match="Only a rule list"):
        sh.to_c(sh.Zhegalkin().fit([[0], [1]], [0, 1]))


def test_labels_and_names_stay_text(tmp_path):
    texts = ['say "go"', "*/ int x; /*", "back\\", "what??/", "two\nlines", "влево1", "%s {0}", ""]
    recognizer = sh.Recognizer().fit(np.eye(8), texts, feature_names=texts)
    library = compiled(sh.to_c(recognizer, "pump"), tmp_path)
    assert strings(library, "pump_features", 8) == texts
    labels = strings(library, "pump_actions", ctypes.c_int.in_dll(library, "pump_action_count").value)
    assert [labels[index] for index in decisions(library.pump_decide, np.eye(8))] == texts


def test_the_header_names_each_index_and_the_printed_self_test_runs(command, tmp_path):
    states, actions = np.eye(3), ["valve=10", "valve=-2", "valve=3"]
    sh.Recognizer().fit(states, actions, feature_names=["level", "flow", "heat"]).save("my rules.json")
    said = command("export", "my rules.json", "--out", "my rules.c", "--prefix", "pump").out
    subprocess.run(said.splitlines()[-1], shell=True, check=True)
    header = (tmp_path / "my rules.h").read_text()
    library = compiled((tmp_path / "my rules.c").read_text(), tmp_path)
    assert 'state[1] is "flow"' in header
    for index, action in zip(decisions(library.pump_decide, states), actions, strict=True):
        assert f'pump_actions[{index}] is "{action}"' in header


def test_one_rule_compiles(tmp_path):
    source = sh.to_c(sh.Recognizer().fit([[0]], ["coast"]))
    assert decisions(compiled(source, tmp_path).steadyhold_decide, [[5]]) == [0]


CALLER = """
#include <stdio.h>
int steadyhold_decide(const double *state);
int main(void)
{
    double state[2];
    while (fread(state, sizeof state, 1, stdin)) printf("%d\\n", steadyhold_decide(state));
    return 0;
}
"""


@pytest.mark.parametrize(
    "flags", ["-O0", "-fsingle-precision-constant", "-Ofast", "-O2 -funsafe-math-optimizations"]
)
def test_no_floating_point_option_changes_a_decision(tmp_path, flags):
    """The last two also make the whole program take the smallest doubles for zero."""
    states = np.random.default_rng(0).normal(size=(60, 2)) * [1, 1e-310]
    recognizer = sh.Recognizer().fit(states, np.arange(60) % 3)
    probes = np.array([*beside_every_face(recognizer, states), [0.0, 0.0], [-0.0, -0.0]])
    (tmp_path / "rules.c").write_text(sh.to_c(recognizer))
    (tmp_path / "main.c").write_text(CALLER)
    subprocess.run(["cc", *flags.split(), "rules.c", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    given = np.vstack([probes, [[np.nan, 0], [0, -np.nan], [-np.inf, 0]]]).tobytes()
    answers = subprocess.run(tmp_path / "main", input=given, capture_output=True, check=True).stdout
    expected = [list(recognizer.labels).index(label) for label in recognizer.predict(probes)]
    assert list(map(int, answers.split())) == [*expected, -1, -1, -1]


@pytest.mark.parametrize(
    ("label", "prefix"), [("a\0b", "ok"), ("a" * 5000, "ok"), ("a", "my-pump")], ids=range(3)
)
def test_what_c_cannot_hold_is_refused(label, prefix):
    with pytest.raises(sh.InputError, match=" C "):
        sh.to_c(sh.Recognizer().fit([[0]], [label]), prefix)


def on_two_inputs(signals):
    """Two lists with a face on each signal, and states so near those faces that rounding decides."""
    random = np.random.default_rng(0)
    states = random.uniform(-1, 1, (40, 3))
    blank = sh.Recognizer().fit(states, ["00"] * 40, signals=signals)
    labels = np.array([f"{int(u)}{int(v)}" for u, v in blank.extended(states)[:, 3:] > 0.1])
    lower, upper = np.full((2, 5), -np.inf), np.full((2, 2, 5), np.inf)
    upper[0, 0, 3] = upper[1, 0, 4] = 0.1
    lists = [InputList(name, (0, 1), Boxes(lower, upper[k], np.arange(2))) for k, name in enumerate("uv")]
    recognizer = sh.Recognizer().fit(states, labels, signals=())
    probes = random.uniform(-1, 1, (2, 500, 3))
    for k, part in enumerate(probes):  # Signal k grows as fast as feature k does.
        part[:, k] -= blank.extended(part)[:, 3 + k] - 0.1
    return recognizer.with_lists(lists, [["00", "01"], ["10", "11"]], signals), np.vstack([*probes, states])


@pytest.mark.parametrize(
    ("second", "flags"),
    [
        ("x1 + 0.7 * x2", "-O3 -march=native -ffp-contract=fast -fsingle-precision-constant"),
        ("x1 + 0.7 * abs(x2) * x0 + 0.3 * x2**2", "-O2 -march=native -ffp-contract=fast"),
    ],
)
def test_c_computes_signals_and_levels_as_the_library_does(tmp_path, second, flags):
    recognizer, probes = on_two_inputs({"a": "x0 + 0.3 * x1 - 0.7 * x2", "b": second})
    library = compiled(sh.to_c(recognizer), tmp_path, *flags.split())
    expected = [recognizer.labels.index(label) for label in recognizer.predict(probes)]
    assert decisions(library.steadyhold_decide, probes) == expected
    by_numpy = [f"{int(u)}{int(v)}" for u, v in recognizer.extended(probes)[:, 3:] > 0.1]
    assert recognizer.predict(probes).tolist() == list(map(recognizer.decide, probes)) == by_numpy
    for refusing, state in (
        (recognizer.predict, [[1.7e308, 1.7e308, 0]]),
        (recognizer.decide, [1.7e308, 0, -1e308]),
    ):
        with pytest.raises(sh.InputError, match="a = inf"):
            refusing(state)
    assert decisions(library.steadyhold_decide, [[1.7e308, 1.7e308, 0]]) == [-1]


@pytest.mark.parametrize("flag", ["-ffast-math", "-fsingle-precision-constant"])
def test_an_expression_refuses_options_that_would_change_it(tmp_path, flag):
    recognizer, _ = on_two_inputs({"a": "x0 + 0.3 * x1", "b": "x1 + 0.7 * x2**2"})
    with pytest.raises(subprocess.CalledProcessError):
        compiled(sh.to_c(recognizer), tmp_path, flag)
