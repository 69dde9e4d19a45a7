"""Run i of a user's Python is the same in any company, wherever that keeps its state."""

import random
import sys
from importlib import import_module

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.window.session import launch
from steadyhold_core.progress import listening

PULSE = 0.25 * 0.3  # The impulse of one step of "z+".

COMMON = """
import abc, collections, dataclasses, enum, functools, logging, sys, threading, typing
import numpy as np

def act(calls):
    return "z+" if calls <= 3 else "coast"
"""
HELPER = """
calls = 0

def count():
    global calls
    calls += 1
    return calls
"""
# Each fires for the first three steps of its life.
STATEFUL = {
    "closure": """
def make(calls=0):
    def decide(state):
        nonlocal calls
        calls += 1
        return act(calls) if decide else None
    return decide
decide = make()
""",
    "bound method on a global": """
seen = []
class Law:
    def step(self, state):
        seen.append(state)
        return act(len(seen))
decide = Law().step
""",
    "partial": """
decide = functools.partial(lambda seen, state: seen.append(0) or act(len(seen)), collections.deque())
""",
    "defaults": """
def decide(state, seen=[], *, also={}):
    seen.append(0)
    also[len(also)] = 0
    return act(max(len(seen), len(also)))
""",
    "function attribute": """
def decide(state):
    decide.calls += 1
    return act(decide.calls)
decide.calls = 0
""",
    "global": HELPER + "decide = lambda state: act(count())",
    "helper module": """
import state_helper
from state_helper import count
decide = lambda state: count() and act(state_helper.calls)
""",
    "class attribute": """
class Base(abc.ABC):
    __slots__ = ("own",)
    seen = []
    def __init__(self): self.own = 0
    @classmethod
    def count(cls):
        cls.seen.append(0)
        return len(cls.seen)
    @abc.abstractmethod
    def __call__(self, state): ...
class Law(Base):
    calls = property(lambda self: max(super().count(), self.own))
    def __call__(self, state):
        self.own += 1
        return act(self.calls) if isinstance(self, Base) else None
decide = Law()
""",
    "records": """
class Mode(enum.Enum):
    ON = 1
class Gains(typing.NamedTuple):
    step: int
    def usual(self): return GAINS.step
GAINS = Gains(1)
@dataclasses.dataclass
class Memory:
    mode: Mode = Mode.ON
    seen: list = dataclasses.field(default_factory=list)
memory = Memory()
def decide(state):
    memory.seen.append(GAINS.usual())
    return act(sum(dataclasses.asdict(memory)["seen"])) if Memory().mode is Mode.ON else None
""",
    "array and its view": """
whole = np.zeros((2, 3))
column = whole[:, 1]
def decide(state):
    column[1] += 1
    return act(whole[1, 1])
""",
    "cached object": """
@functools.cache
def memory(): return []
decide = lambda state: memory().append(0) or act(len(memory()))
""",
    "beside what cannot be copied": """
class Proxy:
    def __init__(self, inner): self.inner = inner
    def __getattr__(self, name): return getattr(self.inner, name)
lock, log, file, seen = threading.Lock(), logging.getLogger("law"), Proxy(sys.stdout), []
def decide(state):
    with lock:
        seen.append(0)
        log.debug("%s", state)
        file.flush()
    return act(len(seen))
""",
}


@pytest.fixture(scope="module")
def brief():
    return sh.scenario("spinner", {"duration": 2.0, "region.settle": 1.0})


@pytest.fixture
def written(tmp_path, monkeypatch):
    """The `decide` of a user's script."""
    (tmp_path / "state_helper.py").write_text(HELPER)
    monkeypatch.syspath_prepend(tmp_path)

    def load(source):
        (tmp_path / "state_script.py").write_text(COMMON + source)
        return import_module("state_script").decide

    yield load
    for name in ("state_helper", "state_script"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("source", STATEFUL.values(), ids=STATEFUL)
def test_each_run_of_a_campaign_is_as_it_is_alone(brief, written, source):
    decide = written(source)
    many = sh.campaign(brief, decide, runs=3)
    np.testing.assert_allclose(many.metrics["impulse"], 3 * PULSE)
    assert sh.simulate(brief, decide, run=2).metrics["cost"] == many.metrics["cost"][2]


def test_a_run_in_the_window_and_its_ghost_each_start_afresh(brief, written):
    simulation = launch(brief, written(STATEFUL["global"]), 0, 0)
    simulation.set_ghost(simulation.controller)
    simulation.advance(8)
    for track in (simulation.track, simulation.ghost):
        assert track.batch.metrics()["impulse"] == pytest.approx([3 * PULSE])


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("steps = (k for k in range(99))\ndef decide(state): return act(next(steps))", "decide .*generator"),
        (
            "def decide(state):\n import state_helper\n return act(state_helper.count())",
            "decide simulated run 0",
        ),
        (HELPER + "class Law:\n def predict(self, x): return [act(count())] * len(x)\ndecide = Law()", "Law"),
    ],
    ids=["generator", "late import", "predict"],
)
def test_state_that_no_copy_reaches_is_refused_by_name(brief, written, source, said):
    with pytest.raises(sh.InputError, match=said):
        sh.campaign(brief, written(source), runs=3, workers=2)


def test_a_controller_that_draws_global_random_numbers_runs_and_is_named(brief):
    def dice(_state):
        return random.choice(list(brief.actions))

    with pytest.warns(UserWarning, match="dice .*global random"):
        assert sh.campaign(brief, dice, runs=2).runs == 2


READS_GAINS = """
import json, pathlib
LIMIT = json.loads(pathlib.Path(__file__).with_name("gains.json").read_text())

def decide(state):
    return "z+" if state[0] > LIMIT else "coast"
"""


def halfway(do):
    def listener(title, share):
        if title.startswith("Simulating") and share and 0.5 <= share < 0.9:
            do()

    return listening(listener)


def interrupt():
    raise KeyboardInterrupt


def test_an_edit_to_what_a_controller_reads_never_mixes_two_controllers(brief, tmp_path):
    law, gains = tmp_path / "law.py", tmp_path / "gains.json"
    law.write_text(READS_GAINS)
    gains.write_text("-9")
    with pytest.raises(KeyboardInterrupt), halfway(interrupt):
        sh.campaign(brief, law, runs=6)
    gains.write_text("9")
    assert not sh.campaign(brief, law, runs=6).metrics["impulse"].any()
    with pytest.raises(sh.InputError, match="file that has changed"), halfway(lambda: gains.write_text("-9")):
        sh.campaign(brief, law, runs=6)


def test_saved_runs_that_would_now_differ_are_not_resumed(brief, monkeypatch):
    with pytest.raises(KeyboardInterrupt), halfway(interrupt):
        sh.campaign(brief, "none", runs=4000, seed=31)
    # This stands for a change that no key tells of, such as a library's.
    monkeypatch.setattr("steadyhold_sim.world.World.idle", list(brief.actions).index("z+"))
    changed = sh.campaign(sh.scenario("spinner", brief.overrides), "none", runs=4000, seed=31)
    assert changed.resumed == 0 and changed.metrics["impulse"].all()
