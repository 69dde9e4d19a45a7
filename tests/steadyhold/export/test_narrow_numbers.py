"""C in floats and fixed point: on this machine, on a simulated ATmega328P, and in the loop."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

import steadyhold as sh
from benchmarks.boards import on_avr
from steadyhold.export.c_source import tabulated
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.input_lists import InputList

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wmissing-prototypes", "-Werror"]
NARROW = ["float", "int32", "int16"]
C_TYPES = {"float": ctypes.c_float, "int32": ctypes.c_int32, "int16": ctypes.c_int16}
UNITS = np.array([1.0, 1e-3, 400.0])
WEIGHTS = np.array([[1.0, 310.0, -0.0017], [0.0, -870.0, 0.0021]])


def law(states):
    """Three levels on one signal; two on another signal and a feature."""
    first, second = WEIGHTS @ states.T
    return np.digitize(first, [-0.3, 0.1], right=True), (second > 0.2) & (states[:, 0] <= 0.7)


def labels_of(states):
    return [f"{one}{int(other)}" for one, other in zip(*law(states), strict=True)]


@pytest.fixture(scope="module")
def rules():
    states = np.random.default_rng(0).uniform(-1, 1, (60, 3)) * UNITS
    lower, upper = np.full((5, 5), -np.inf), np.full((5, 5), np.inf)
    upper[0, 3], upper[1, 3], lower[3, 4], upper[3, 0] = -0.3, 0.1, 0.2, 0.7
    lists = [
        InputList("u", (0, 1, 2), Boxes(lower[:3], upper[:3], np.arange(3))),
        InputList("v", (0, 1), Boxes(lower[3:], upper[3:], np.array([1, 0]))),
    ]
    table = [[f"{one}{other}" for other in range(2)] for one in range(3)]
    signals = [sh.LinearSignal(name, row) for name, row in zip("ab", WEIGHTS, strict=True)]
    return sh.Recognizer().with_precedents(states, labels_of(states)).with_lists(lists, table, signals)


def built(rules, number, folder, *flags):
    source, _, test = sh.write_c(rules, folder / "rules.c", number=number)
    link = ["-shared", "-fPIC", "-nostdlib", "-Wl,--no-undefined", "-o", folder / "rules.so"]
    subprocess.run(["cc", *STRICT, "-O2", *flags, *link, source, test], check=True)
    return ctypes.CDLL(str(folder / "rules.so"))


def decided(library, number, state):
    if number != "float":
        library.steadyhold_count.restype = C_TYPES[number]
        state = [library.steadyhold_count(k, ctypes.c_double(value)) for k, value in enumerate(state)]
    return library.steadyhold_decide((C_TYPES[number] * 3)(*state))


@pytest.mark.parametrize("number", NARROW)
def test_it_differs_from_the_exact_law_only_within_the_stated_rounding(rules, number, tmp_path):
    library, random = (
        built(rules, number, tmp_path, "-march=native", "-ffp-contract=fast"),
        np.random.default_rng(1),
    )
    states = random.uniform(-0.5, 0.5, (4000, 3)) * UNITS
    gaps = random.choice([-1, 1], 4000) * 10 ** random.uniform(-10, -1, 4000)
    states[:, 0] += 0.1 + gaps - states @ WEIGHTS[0]
    found = np.array([rules.labels[decided(library, number, state)] for state in states])
    bound = tabulated(rules, number).rounding(np.array([states.min(axis=0), states.max(axis=0)]))[3]
    worst = np.abs(gaps[found != labels_of(states)]).max()
    assert bound / 30 < worst <= bound < (5e-3 if number == "int16" else 1e-5)
    assert library.steadyhold_self_test() == 0


def test_bounds_that_hold_their_codes_err_only_within_the_stated_rounding(tmp_path):
    random, centre = np.random.default_rng(0), np.array([300.0, 0.0, -5000.0])
    states = centre + random.uniform(-1, 1, (80, 3)) * UNITS
    rules = sh.Recognizer().fit(states, np.arange(80) % 4, signals=())
    library, table = built(rules, "int16", tmp_path), tabulated(rules, "int16")
    errors, faces = table.rounding(np.array(rules.range)), np.vstack(rules.boxes[:2])
    assert table.ignored_bits and (errors < 3e-3 * UNITS).all() and library.steadyhold_self_test() == 0
    probes = centre + random.uniform(-1, 1, (3000, 3)) * UNITS
    for k in range(3):
        probes[k::3, k] = random.choice(faces[np.isfinite(faces[:, k]), k], 1000) + random.normal(
            0, errors[k], 1000
        )
    found = np.array([rules.labels[decided(library, "int16", probe)] for probe in probes])
    is_clear, is_right = (
        (np.abs(probes[:, None] - faces) > errors).all(axis=(1, 2)),
        found == rules.predict(probes),
    )
    assert is_clear.sum() > 500 and is_right[is_clear].all() and not is_right.all()


@pytest.mark.parametrize(("number", "headroom"), [("int32", 15), ("int16", 2.5)])
def test_fixed_point_saturates_and_never_wraps(rules, number, headroom, tmp_path):
    library = built(rules, number, tmp_path, "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")
    corners, table = np.indices((2, 2, 2)).reshape(3, -1).T, tabulated(rules, number)
    found, limits = (
        [rules.labels[decided(library, number, 1e300 * (x - 0.5))] for x in corners],
        table.around_precedents(1e9),
    )
    assert found == labels_of(limits[corners, range(3)]) and (abs(limits) > headroom * UNITS).all()
    least = (C_TYPES[number] * 3)(*[-table.number.largest - 1] * 3)
    assert library.steadyhold_decide(least) == rules.labels.index(found[0])


@pytest.mark.parametrize("number", ["double", *NARROW])
def test_the_self_test_notices_a_face_that_has_moved(rules, number, tmp_path):
    source, header, test = sh.write_c(rules, tmp_path / "rules.c", number=number, prefix="roll")
    build = ["cc", "-DROLL_MAIN", "-include", header, source, test, "-o", tmp_path / "check"]
    for text, outcome in (
        (source.read_text(), 0),
        (source.read_text().replace("< bound ?", "- 4 < bound ?"), 1),
    ):
        source.write_text(text)
        subprocess.run(build, check=True)
        assert subprocess.run(tmp_path / "check").returncode == outcome


@pytest.mark.skipif(
    not (shutil.which("avr-gcc") and shutil.which("simavr")), reason="needs gcc-avr and simavr"
)
@pytest.mark.parametrize("number", NARROW)
def test_an_atmega328p_decides_as_the_law_does(rules, number, tmp_path):
    source, header, test = sh.write_c(rules, tmp_path / "rules.c", number=number)
    states = np.random.default_rng(2).uniform(-1, 1, (40, 3)) * UNITS
    read = "steadyhold_count(k, states[row][k])" if number != "float" else "states[row][k]"
    body = f"""
        static const float states[][3] = {{{", ".join(f"{{{x}, {y}, {z}}}" for x, y, z in states)}}};
        say(steadyhold_self_test());
        for (int row = 0; row < 40; ++row) {{
            {tabulated(rules, number).number.c_type} state[3];
            for (int k = 0; k < 3; ++k) state[k] = {read};
            say(steadyhold_decide(state));
        }}"""
    wrong, *found = on_avr(tmp_path, [source, test], f'#include "{header.name}"', body)
    assert wrong == 0 and [rules.labels[place] for place in found] == labels_of(states)


@pytest.mark.parametrize("number", ["double", "float", "int32"])
def test_the_c_file_runs_as_its_rules_do(number, tmp_path):
    scenario = sh.scenario("spinner", {"duration": 60.0})
    states = np.random.default_rng(0).uniform(-0.1, 0.1, (60, 3))
    actions = np.array(list(scenario.actions))[np.abs(states).argmax(axis=1) + 1]
    rules = sh.Recognizer().fit(
        states, actions, feature_names=["wz", "wx", "wy"], signals={"s": "wx - 0.7 * wy"}
    )
    source, *_ = sh.write_c(rules, tmp_path / "rules.c", number=number)
    run = sh.simulate(scenario, source)
    assert run.action_index.tolist() == sh.simulate(scenario, rules).action_index.tolist()
    assert len(set(run.action_index)) > 1
    run.save(tmp_path / "c.run")
    assert sh.load_run(tmp_path / "c.run").check(source) is None


def test_what_cannot_be_done_is_said(rules, tmp_path):
    (tmp_path / "rules.h").write_text("/* mine */")
    with pytest.warns(UserWarning, match="left as it is"):
        source, _ = sh.write_c(rules, tmp_path / "rules.c")
    assert (tmp_path / "rules.h").read_text() == "/* mine */"
    source.write_text(source.read_text() + "slip")
    with pytest.raises(sh.InputError, match="does not compile"):
        sh.simulate("spinner", source)
    with pytest.raises(sh.InputError, match="int32 cannot compute it"):
        sh.to_c(
            sh.Recognizer().fit([[0, 2], [2, 0], [2, 2], [0, 0]], list("aaba"), signals={"s": "x0 * x1"}),
            number="int32",
        )
    with pytest.raises(sh.InputError, match="float cannot hold"):
        sh.to_c(sh.Recognizer().fit([[0], [1e300]], [0, 1]), number="float")
