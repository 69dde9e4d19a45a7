import os
import tempfile
from dataclasses import dataclass
from json import loads
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.cli import main
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.input_lists import InputList
from steadyhold_recognizer.signals import check_signals


def pytest_configure(config):
    # One cache for the session, shared with its workers and subprocesses, and never the user's own.
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory(prefix="steadyhold-tests-")
        config.add_cleanup(cache.cleanup)
        os.environ["STEADYHOLD_CACHE"] = os.environ.get("STEADYHOLD_TEST_CACHE", cache.name)


@pytest.fixture(scope="session")
def spinner():
    return sh.scenario("spinner")


@pytest.fixture(scope="session")
def spinner_recognizer(spinner):
    return sh.synthesize(spinner)


@pytest.fixture(scope="session")
def pendulum_proof(tmp_path_factory):
    """The scenario that `steadyhold new` writes, its recognizer, and their proof."""
    from steadyhold.cli.designing import new

    path = tmp_path_factory.mktemp("proof") / "pendulum.toml"
    new(path)
    scenario = sh.scenario(path)
    recognizer = sh.synthesize(scenario)
    return scenario, recognizer, sh.prove(scenario, recognizer)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return loads(self.out)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a `steadyhold` command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Outcome(exit.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def pendulum(command):
    """The path of a user's own scenario, with `pendulum_plant.py` beside it."""
    command("new", "pendulum")
    return Path("pendulum.toml").absolute()


@pytest.fixture
def equations(tmp_path):
    """Make a scenario round a plant that returns `rates`, after the lines in `before`."""

    def write(rates, before="", *, folder=tmp_path, target=(0.0, 0.0), half_width=0.02, **keys):
        folder.mkdir(exist_ok=True)
        source = f"import math\nimport numpy as np\n{before}\ndef derivative(x, u, p):\n    return {rates}\n"
        (folder / "plant.py").write_text(source)
        (folder / "own.toml").write_text(
            'dt = 0.1\nduration = 2.0\nplant.model = "plant.py"\nactions = { off = 0.0, on = 1.0 }\n'
            f"region = {{ target = {list(target)}, half_width = {half_width}, start = 0.01, settle = 1.0 }}"
        )
        return sh.scenario(folder / "own.toml", keys)

    return write


@pytest.fixture(scope="session")
def cart():
    """A mass on a line, of which only the place is measured."""
    stated = {
        "dt": 0.1,
        "duration": 40.0,
        "plant": {"model": "linear", "A": [[0.0, 1.0], [0.0, 0.0]], "B": [[0.0], [1.0]]},
        "features": {"names": ["x", "v"]},
        "region": {"target": [0, 0], "half_width": 0.4, "start": 0.5, "settle": 8.0},
        "inputs": {"force": [-1, 0, 1]},
        "sensors": {"measures": ["x"], "gaussian": 0.002},
    }
    return lambda overrides=None: sh.scenario(stated, overrides)


@pytest.fixture(scope="session")
def on_estimate():
    """Rules that push against `x + v`, behind the scenario's Kalman filter. Nothing is tuned."""
    from steadyhold_controllers.estimator_file import to_document
    from steadyhold_controllers.estimators.kalman import EstimatorDesign
    from steadyhold_recognizer.rules.boxes import Boxes

    def rules(scenario, model_error=0.3):
        names = scenario.feature_names, scenario.input_names, scenario.output_names
        estimator = EstimatorDesign(scenario.design_world, *names).filtering(model_error, 0.3)
        weights = [
            {"x": 1.0, "v": 1.0, "rest_force": -0.3, "last_force": -0.02}[name] for name in estimator.names
        ]
        states = np.random.default_rng(0).uniform(-1, 1, (60, len(weights)))
        actions = np.array(list(scenario.actions))[2 - np.digitize(states @ weights, [-0.1, 0.1], right=True)]
        blank = sh.Recognizer().with_precedents(states, actions, feature_names=estimator.names)
        lower, upper = np.full((3, len(weights) + 1), -np.inf), np.full((3, len(weights) + 1), np.inf)
        upper[:2, -1] = -0.1, 0.1
        labels = np.array([blank.labels.index(name) for name in reversed(scenario.actions)])
        recognizer = blank.with_boxes(Boxes(lower, upper, labels), [sh.LinearSignal("s", weights)])
        recognizer.notes["estimator"] = to_document(estimator)
        return recognizer

    return rules


@pytest.fixture(scope="session")
def moving_heater():
    """With targets, a wrong gain and a price on switching, so its rules see all that an estimator can add."""
    events = [
        {"time": time, "kind": "target", "target": [to]} for time, to in ((500.0, 60.0), (1000.0, 40.0))
    ]
    return sh.scenario("heater", {"events": events, "actuators.thrust_error": 0.2, "cost.switch": 1.0})


@pytest.fixture(scope="session")
def banded():
    def recognizer(scenario, signals, bands, table=None):
        """It cuts the range of each signal into bands, which are given as (thresholds, answers).

        With a `table` of actions each signal has a list, whose answers are levels.
        """
        region, names, lists, places = scenario.region, scenario.feature_names, [], []
        states, signals = region.spread(300, region.envelope), check_signals(signals, names)
        for place, (name, (thresholds, answers)) in enumerate(bands.items()):
            upper = np.full((len(answers), len(names) + len(signals)), np.inf)
            lower, upper[:-1, len(names) + place] = -upper, thresholds
            lists.append(InputList(name, tuple(answers), Boxes(lower, upper, np.arange(len(answers)))))
            places.append(np.searchsorted(thresholds, signals[place].values(states)))
        table = np.array(lists[0].levels if table is None else table)
        fitted = sh.Recognizer().fit(states, table[tuple(places)], feature_names=names, signals=signals)
        return fitted.with_lists(lists, table, signals)

    return recognizer


@pytest.fixture(scope="session")
def two_lists(spinner, banded):
    """Not a good controller: a sum decides about x, and an expression about y."""
    signals = {"roll": "wx + 0.5 * wy", "swing": "wy * abs(wy) - 0.002 * sin(wx)"}
    bands = {"tx": ([-0.002, 0.002], [1, 0, -1]), "ty": ([-2e-5, 2e-5], [1, 0, -1])}
    return banded(spinner, signals, bands, [["x+", "x+", "x+"], ["y+", "coast", "y-"], ["x-", "x-", "x-"]])
