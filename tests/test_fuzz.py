"""Whatever a file holds, its reader gives a clear error or something that works.

For a longer search: `ulimit -v 4000000; STEADYHOLD_FUZZ=5000 pytest tests/test_fuzz.py`.
"""

import copy
import gzip
import json
import os
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold.runs.loading import load_run_or_campaign
from steadyhold.summaries import campaign_data, campaign_text, run_data, run_text
from steadyhold_controllers.classical.switching_law import SwitchingLaw, law_family
from steadyhold_scenarios.loader import locate

CLEAR_ERRORS = sh.InputError, sh.PlantError

fuzz = settings(
    max_examples=int(os.environ.get("STEADYHOLD_FUZZ", 30)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

NUMBERS = [
    0,
    1,
    -1,
    2,
    0.5,
    1e-9,
    1e-300,
    5e-324,
    1e9,
    1e149,
    -1e149,
    1e308,
    2**31,
    2**63,
    10**400,
    np.nan,
    np.inf,
]
OTHERS = [
    None,
    True,
    "",
    "tx",
    "wx",
    "x+",
    "held",
    "a\0.py",
    "~nobody-has-this/a.py",
    "\ud800",
    [],
    {},
    [[]],
    [0],
]
SCRAPS = [
    b"",
    *(bytes([byte]) for byte in b'\0\xff\n\r\t ",;.#=[]{}-e9'),
    b"nan",
    b"1e999",
    b"9" * 5000,
    b"[" * 2000,
]


def places(holder):
    keys = holder if isinstance(holder, dict) else range(len(holder))[:4] if isinstance(holder, list) else ()
    return [place for key in keys for place in ((holder, key), *places(holder[key]))]


def with_other_values(document, random):
    document = copy.deepcopy(document)
    for _ in range(random.choice([1, 1, 2])):
        holder, key = random.choice(places(document))
        value = holder[key]
        likely = NUMBERS if isinstance(value, int | float) else [[value], 2 * [value], *OTHERS]
        if isinstance(value, list):
            likely = [value[1:], value + value[:1], *likely]
        holder[key] = copy.deepcopy(random.choice(random.choice([likely, likely, NUMBERS + OTHERS])))
        if random.random() < 0.1:
            del holder[key]
    return document


def with_other_bytes(data, random):
    for _ in range(random.randint(1, 3)):
        at, source = random.randint(0, len(data)), random.randint(0, len(data))
        scrap = random.choice([*SCRAPS, data[source : source + 20]])
        data = data[:at] + scrap + data[at + random.choice([0, 1, 1, len(scrap), 20, len(data)]) :]
    return data


def run_a_little(scenario, controller):
    short = scenario.with_overrides({"duration": min(4 * scenario.dt, scenario.duration)})
    assert run_text(sh.simulate(short, controller))


RANDOM = st.randoms(use_true_random=True)
KICK = {"time": 0.25, "kind": "kick", "change": [0.01, 0.0, 0.0]}
SHORT = {"duration": 2.0, "events": [KICK, {"time": 0.5, "kind": "set", "parameter": "sink", "value": 0.1}]}


@fuzz
@given(random=RANDOM)
def test_a_scenarios_bytes(tmp_path, random):
    name = random.choice(["spinner", "spinner-rough", "spinner-stuck"])
    (tmp_path / "a.toml").write_bytes(with_other_bytes(locate(name).read_bytes(), random))
    with suppress(*CLEAR_ERRORS):
        run_a_little(sh.scenario(tmp_path / "a.toml"), "none")


@fuzz
@given(random=RANDOM)
def test_a_scenarios_values(tmp_path, random):
    document = with_other_values(sh.scenario("spinner-rough", SHORT).document, random)
    with suppress(*CLEAR_ERRORS):
        run_a_little(sh.Scenario(document, "a.toml", tmp_path), "none")


NEWER_KEYS = {
    "duration": 2.0,
    "inputs": {"force": {"min": -1.0, "max": 1.0}},
    "sensors": {
        "measures": ["x + 0.1 * v"],
        "uniform": 0.002,
        "delay": 0.25,
        "period": 0.2,
        "quantum": 0.001,
    },
    "actuators": {"delay": 0.15, "lag": 0.1, "dwell": 0.3, "gain": 0.9},
    "disturbance": {"constant": 0.2},
    "cost": {"switch": 0.1, "rest": 0.0},
    "estimator": {"enabled": True, "load": True, "model_error": 0.3},
    "signals": {"energy": "v**2 / 2 + abs(x)"},
    "constraints": [{"name": "wall", "holds": "x < 3 - v"}, {"avoid": {"x": [2.0, 2.5], "v": [1.0, 2.0]}}],
    "events": [{"time": 0.2, "kind": "target", "target": [1.0, 0.0]}],
    "synthesis": {"rules": 5, "admitted": 0.3, "learn_signals": False},
    "region.start_centre": [0.1, 0.0],
    "tolerance": 1e-8,
}


@pytest.fixture(scope="module")
def modern(cart):
    scenario = cart(NEWER_KEYS)
    run_a_little(scenario, "none")
    return scenario


def test_a_target_may_move_though_no_run_could_settle(modern):
    run_a_little(modern.with_overrides({"region.settle": 1e149}), "none")


@settings(fuzz, max_examples=fuzz.max_examples // 3)  # Many a change needs other compiled code.
@given(random=RANDOM)
def test_a_scenario_with_matrices_expressions_and_an_estimator(tmp_path, modern, random):
    with suppress(*CLEAR_ERRORS):
        run_a_little(sh.Scenario(with_other_values(modern.document, random), "a.toml", tmp_path), "none")


@pytest.mark.parametrize("key", ["synthesis.duration", "region.settle"])
def test_design_runs_beyond_any_memory_are_refused(key):
    with pytest.raises(sh.InputError, match=key):
        sh.synthesize(sh.scenario("spinner", {key: 1e9}))


GRID = b"#TYPE:UNIFORMGRID\n#MEMBER:DIM\n1\n" + b"".join(
    b"#VECTOR:%s\n#BEGIN:1\n%d\n#END\n" % part
    for part in ((b"ETA", 1), (b"LOWER_LEFT", 0), (b"UPPER_RIGHT", 2))
)
TABLES = {
    "scots.scs": b"#SCOTS:v0.2\n#TYPE:STATICCONTROLLER\n#SCOTS:STATE_SPACE\n%s#SCOTS:INPUT_SPACE\n%s"
    % (GRID, GRID)
    + b"#TYPE:WINNINGDOMAIN\n#MATRIX:DATA\n#BEGIN:3 3\n0 0 2 \n2 1 \n#END\n",
    "plain.csv": b"time,angle,rate,action\n0,0.125,-1.5,left\n1,1250.5,2,right\n2,-0.75,3e-06,left\n",
    "titled.csv": b'Bench 4;;\n\nangle;rate;action\n0,125;"-1,5";1\n1.250,5;2;2\n;;\n-0,75;3;1\n',
    "dtcontrol.csv": b"#PERMISSIVE\n#BEGIN 2 2\n0,0,1,0.5\n0,0,2,0.5\n1,0,1,1.5\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_the_tables_are_sound_before_they_are_damaged(tmp_path, name):
    (tmp_path / name).write_bytes(TABLES[name])
    assert len(sh.read_table(tmp_path / name).actions) == 3


@pytest.mark.parametrize("name", TABLES)
@fuzz
@given(random=RANDOM)
def test_a_tables_bytes(tmp_path, name, random):
    data = random.choice([bytes, bytes, gzip.compress, lambda text: text.decode().encode("utf-16")])(
        TABLES[name]
    )
    (tmp_path / name).write_bytes(with_other_bytes(data, random))
    with suppress(*CLEAR_ERRORS):
        table = sh.read_table(tmp_path / name)
        assert np.isfinite(table.states).all()
        assert table.states.shape == (len(table.actions), len(table.feature_names))


CLASSIFIERS = [
    "Recognizer",
    "Partitions",
    "Potential",
    "SeparatingFunction",
    "Committee",
    "Template",
    "Zhegalkin",
]
BITS = np.random.default_rng(0).integers(0, 2, (40, 3)).astype(float)


def unchecked(model):
    return {key: value for key, value in model.to_dict().items() if key != "checksum"}


@pytest.fixture(
    scope="module", params=[*CLASSIFIERS, "deadband", "schmitt", "lqr-pwpf", "alarm", "lists", "estimator"]
)
def saved(request, spinner, cart, on_estimate):
    """A controller's document, and a scenario that it controls."""
    if request.param == "lists":
        return unchecked(request.getfixturevalue("two_lists")), spinner
    if request.param == "estimator":
        scenario = cart({key: NEWER_KEYS[key] for key in ("actuators", "disturbance", "events")})
        return unchecked(on_estimate(scenario)), scenario
    if request.param in CLASSIFIERS:
        actions = np.where(BITS.sum(axis=1) > 1, "x+", "x-")
        model = getattr(sh, request.param)().fit(BITS, actions, feature_names=spinner.feature_names)
        return unchecked(model), spinner
    if request.param != "alarm":
        untuned = next(law_family(request.param, spinner).guesses())
        return SwitchingLaw(request.param, untuned).to_dict(), spinner
    scenario = sh.scenario("spinner-alarm")
    return controller_for(scenario, "alarm").model.to_dict(), scenario


@fuzz
@given(random=RANDOM)
def test_a_controllers_values_and_bytes(tmp_path, saved, random):
    (document, scenario), path = saved, tmp_path / "a.json"
    if random.random() < 0.8:
        path.write_text(json.dumps(with_other_values(document, random)))
    else:
        path.write_bytes(with_other_bytes(json.dumps(document).encode(), random))
    with suppress(*CLEAR_ERRORS):
        model = sh.load(path)
        assert str(model).encode(errors="replace")
        if hasattr(model, "predict"):
            assert set(model.predict(np.resize(BITS, (40, len(model.feature_names)))).tolist()) <= set(
                model.labels
            )
        run_a_little(scenario, model)


def with_other_members(members, random):
    """An archive that is whole, so that its checksums do not shield the reader."""
    name = random.choice(["header", random.choice([name for name in members if members[name].size])])
    array = members[name]
    if name == "header":
        text = json.dumps(with_other_values(json.loads(array.tobytes()), random))
        return members | {name: np.frombuffer(text.encode(), np.uint8)}
    flat, poked = array.ravel(), array.copy()
    with np.errstate(all="ignore"):
        poked.flat[random.randrange(array.size)] = np.array(random.choice([0, -1, 99, 1e300, np.nan])).astype(
            array.dtype
        )
        other = array.astype(random.choice(["?", "i1", "f2", "f8", "U3"]))
    return members | {name: random.choice([poked, poked, other, flat[:0], flat[1:], flat[0], array[None]])}


def members_of(record, path):
    record.save(path)
    with np.load(path) as archive:
        return dict(archive)


@pytest.fixture(
    scope="module", params=["run", "campaign", "run with an estimator", "campaign with an estimator"]
)
def recorded(request, tmp_path_factory, cart, on_estimate):
    if request.param.endswith("estimator"):
        scenario = cart({key: NEWER_KEYS[key] for key in ("duration", "actuators", "constraints", "events")})
        rules = on_estimate(scenario)
    else:
        scenario = sh.scenario("spinner-rough", SHORT)
        rules = sh.Recognizer().fit(
            BITS, np.where(BITS[:, 0], "x-", "x+"), feature_names=scenario.feature_names
        )
    is_run = request.param.startswith("run")
    record = sh.simulate(scenario, rules) if is_run else sh.campaign(scenario, rules, runs=5)
    return members_of(record, tmp_path_factory.mktemp("fuzz") / "a.npz")


@fuzz
@given(random=RANDOM)
def test_a_runs_or_a_campaigns_members(tmp_path, recorded, random):
    np.savez(tmp_path / "a.npz", **with_other_members(recorded, random))
    with suppress(*CLEAR_ERRORS):
        opened = load_run_or_campaign(tmp_path / "a.npz")
        if isinstance(opened, sh.Run):
            assert run_data(opened) and run_text(opened)
            opened.check()
        else:
            assert campaign_text(opened, campaign_data(opened))


@pytest.fixture(scope="module", params=["paving", "polytope"])
def certified(request, cart, banded, tmp_path_factory):
    if request.param == "paving":
        scenario, rules, proof = request.getfixturevalue("pendulum_proof")
    else:
        scenario = cart({"sensors": {}})
        rules = banded(scenario, {"s": "x + v"}, {"force": ([-0.05, 0.05], list(scenario.actions)[::-1])})
        proof = sh.prove(scenario, rules, method="polytope")
        assert proof.polytope is not None
    return scenario, rules, members_of(proof, tmp_path_factory.mktemp("fuzz") / "a.npz")


@settings(fuzz, max_examples=fuzz.max_examples // 3)
@given(random=RANDOM)
def test_a_certificates_members(tmp_path, certified, random):
    scenario, rules, members = certified
    np.savez(tmp_path / "a.npz", **with_other_members(members, random))
    with suppress(*CLEAR_ERRORS):
        assert str(sh.check_certificate(scenario, rules, tmp_path / "a.npz"))
