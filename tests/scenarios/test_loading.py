import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steadyhold as sh
from steadyhold.design.cache import design_key
from steadyhold.design.catalog import controller_for
from steadyhold_scenarios.loader import locate, parse_setting, shipped_names

SPINNER = locate("spinner").read_text(encoding="utf-8")


def test_the_spinner_has_its_twenty_actions(spinner):
    transverse = {(size * x, size * y, 0) for size in (0.4, 1.2) for x in (-1, 0, 1) for y in (-1, 0, 1)}
    assert {tuple(command) for command in spinner.actions.values()} == transverse | {
        (0, 0, z) for z in (0.3, -0.3, 0.9)
    }
    assert len(spinner.actions) == 20


@pytest.mark.parametrize("name", shipped_names())
def test_each_shipped_scenario_says_what_to_expect(name):
    scenario = sh.scenario(name)
    assert scenario.spec.title
    assert scenario.spec.expect


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("plant.snik=0", "unknown key plant.snik. Did you mean 'sink'?"),
        ("duraton=5", "unknown key duraton. Did you mean 'duration'?"),
        ("sensors.gausian=1", "unknown key sensors.gausian. Did you mean 'gaussian'?"),
        ("sink=0", "If it is a parameter of the plant, write plant.sink."),
        ('sensors.measures={ rate = "wx" }', "should be a list. Write it in [brackets]"),
        ("settle=5", "It belongs under [region]"),
        ("region.dt=5", "Put dt at the top of the file"),
        ("plant.inertia=[10, 14, 30]", "describes no real body.\nA principal moment cannot exceed"),
        ("plant.inertia=[10, 14]", "plant.inertia = [10.0, 14.0] should be three moments"),
        ("plant.sink=-1", "plant.sink = -1.0 should be greater than or equal to 0"),
        ("plant.model=spiner", "Did you mean 'spinner'?"),
        ("dt=-0.25", "dt = -0.25 should be greater than 0"),
        ("dt=nan", "should be a finite number"),
        ("dt=0,25", 'dt = "0,25" should be a valid number'),
        ("duration=1e12", "should be 1 to 1,000,000,000 steps"),
        ("duration=1e8", "too many to record"),
        ("region.half_width=[1, 2]", "has 2 values. Give 3: wx, wy, wz"),
        ("region.half_width=0", "should be greater than 0"),
        ("actions.coast=[0, 0]", "actions.coast = [0.0, 0.0] has 2 values"),
        ("dt.x=1", "dt is one value"),
        ("version=2", "Upgrade"),
        ("dispersion.mass=0.1", "Choose from: inertia, sink, drag"),
        ('events=[{time=1, kind="dead", actuator="tw"}]', "events.0.actuator"),
        ('events=[{time=1, kind="kick"}]', "takes exactly the keys time, kind, change"),
        ('events=[{time=1, kind="seized", actuator="tx"}]', "only a built-in plant's wheel"),
        ('events=[{time=1, kind="set", parameter="inertia", value=[1, 1, 9]}]', "no real body"),
        ('requirements=[{metric="cots", max=1}]', "Did you mean 'cost'?"),
        ('requirements=[{metric="cost"}]', "give cost a max or a min"),
        ("nonsense", "is not KEY=VALUE"),
    ],
)
def test_bad_input_gets_a_clear_error_and_exit_2(command, setting, said):
    outcome = command("run", "spinner", "--controller", "none", "--set", setting)
    assert (outcome.code, outcome.out) == (2, "")
    assert said in outcome.err


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (SPINNER.replace("sink =", "sinc =").encode(), "unknown key plant.sinc. Did you mean 'sink'?"),
        (SPINNER.replace("dt = 0.25", "dt = 0,25").encode(), "(at line 8, column 7).\n  'dt = 0,25 "),
        (SPINNER.replace("[[requirements]]", "[requirements]").encode(), "Head each one [[requirements]]"),
        (SPINNER.replace("[sensors]", "[[sensors]]").encode(), "under [sensors] in single brackets"),
        (b'base = "spiner"', "Did you mean 'spinner'?"),
        (SPINNER.encode("utf-16"), "UTF-8"),
        (b"", "dt is missing"),
        (b'base = "own.toml"', "leads back to this file"),
    ],
    ids=[
        "misspelt",
        "decimal comma",
        "one bracket",
        "two brackets",
        "no base",
        "utf-16",
        "empty",
        "own base",
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, said):
    (tmp_path / "own.toml").write_bytes(content)
    with pytest.raises(sh.InputError, match=r"own\.toml: ") as error:
        sh.scenario(tmp_path / "own.toml")
    assert said in str(error.value)


def test_a_scenario_or_a_bare_name_given_for_a_controller_is_explained(command, tmp_path):
    (tmp_path / "own.toml").write_text(SPINNER)
    (tmp_path / "own.json").touch()
    assert "a scenario, not a controller" in command("export", "own.toml", "--out", "own.c").err
    assert "Did you mean 'own.json'?" in command("run", "own.toml", "--controller", "own").err


def test_an_input_of_one_level_is_left_out_of_the_actions_names():
    actions = sh.scenario("spinner", {"inputs": {"tx": [-1, 1], "ty": [0.25], "tz": [0, 2]}}).actions
    assert list(actions) == ["tx=-1 tz=0", "tx=-1 tz=2", "tx=1 tz=0", "tx=1 tz=2"]
    assert list(actions["tx=1 tz=2"]) == [1, 0.25, 2]


def test_a_plant_given_for_its_scenario_is_explained(command, pendulum):
    assert "plant.model" in command("run", "pendulum_plant.py").err


def test_a_file_saved_by_notepad_reads_the_same(tmp_path, spinner):
    (tmp_path / "own.toml").write_bytes(SPINNER.replace("\n", "\r\n").encode("utf-8-sig"))
    assert sh.scenario(tmp_path / "own.toml").spec == spinner.spec


def test_a_base_in_another_folder_keeps_its_files(pendulum, tmp_path):
    (tmp_path / "faults").mkdir()
    (tmp_path / "law.py").write_text("def decide(_state): return 'left'")
    pendulum.write_text('controller = "law.py"\n' + pendulum.read_text("utf-8"), "utf-8")
    (tmp_path / "faults/heavy.toml").write_text('base = "../pendulum.toml"\nplant.mass = 2.0')
    heavy = sh.scenario(tmp_path / "faults/heavy.toml")
    assert heavy.parameters == {"mass": 2.0, "length": 1.0, "friction": 0.1}
    assert heavy.code.source == sh.scenario(pendulum).code.source
    assert controller_for(heavy).model.source == (tmp_path / "law.py").read_bytes()


def test_a_shipped_base_keeps_its_controller_file(tmp_path):
    (tmp_path / "own.toml").write_text('base = "spinner-mistuned"')
    assert controller_for(sh.scenario(tmp_path / "own.toml")).model.kind == "deadband"


def test_overrides_take_numpy_values_and_list_items_and_leave_the_original(spinner):
    changed = sh.scenario(
        spinner, {"plant.sink": np.float32(0.5), "plant.inertia.2": 50, "region.start": (0, 0, 1)}
    )
    assert changed.parameters == {"inertia": (120, 100, 50), "sink": 0.5, "drag": 0.02}
    assert spinner.parameters["inertia"] == (120, 100, 40)
    assert [parse_setting(text)[1] for text in ("a=.5", "a = 1e-3", "a=word", "a=[1, 2]")] == [
        0.5,
        1e-3,
        "word",
        [1, 2],
    ]


def test_what_is_kept_for_a_scenario_follows_every_edit_that_matters(spinner, pendulum):
    edits = [
        {"plant.sink": 2e-3},
        {"dt": 0.2},
        {"sensors.uniform": 0.0},
        {"cost.edge": 1.0},
        {"actions.coast": [0, 0, 0.01]},
    ]
    assert len({design_key(sh.scenario(spinner, edit)) for edit in [{}, *edits]}) == 1 + len(edits)
    assert design_key(sh.scenario("spinner-kick", {"duration": 900.0})) == design_key(spinner)

    before, plant = design_key(sh.scenario(pendulum)), pendulum.with_name("pendulum_plant.py")
    stamp = shutil.copy2(plant, plant.with_name("stamp"))
    plant.write_text(plant.read_text(encoding="utf-8").replace("9.81", "1.62"), encoding="utf-8")
    shutil.copystat(stamp, plant)  # The same size and time.
    assert design_key(sh.scenario(pendulum)) != before


def keys_of(holder, prefix=""):
    items = (
        holder.items() if isinstance(holder, dict) else enumerate(holder) if isinstance(holder, list) else ()
    )
    return [key for name, item in items for key in (f"{prefix}{name}", *keys_of(item, f"{prefix}{name}."))]


ANY_VALUE = st.recursive(
    st.floats()
    | st.integers()
    | st.booleans()
    | st.text(max_size=5)
    | st.sampled_from(["tx", "wx", "held", "kick"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
FULL = sh.scenario("spinner-rough", {"events": sh.scenario("spinner-stuck").document["events"]})


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from([key for key in keys_of(FULL.document) if not key.startswith("actions.")]), ANY_VALUE)
def test_any_value_of_any_key_is_taken_or_refused_by_name(key, value):
    try:
        scenario = FULL.with_overrides({key: value})
    except sh.InputError as error:
        assert "spinner-rough" in str(error)
    else:
        assert scenario.overrides[key] == value
