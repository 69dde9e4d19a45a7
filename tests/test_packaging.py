"""Installing Steadyhold takes no name that a user might want."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]

SCRIPT = """
import pickle
import steadyhold as sh

spinner = sh.scenario("spinner")
import sim
from controllers.pid import Pid

rig, pid = pickle.loads(pickle.dumps((sim.Rig(), Pid())))
assert (type(rig), type(pid)) == (sim.Rig, Pid)
assert sh.simulate(spinner, pid).metrics["cost"] == sh.simulate(spinner, "none").metrics["cost"]
print(pickle.dumps((rig, pid)).hex())
"""


def python(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_has_only_names_that_begin_with_steadyhold(tmp_path):
    python("-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}", folder=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with ZipFile(wheel) as archive:
        names = archive.namelist()
    assert all(name.startswith("steadyhold") for name in names)
    assert {"steadyhold/__init__.pyi", "steadyhold_scenarios/shipped/spinner.toml"} <= set(names)


def test_a_users_sim_and_controllers_import_and_pickle_as_their_own(tmp_path):
    (tmp_path / "sim.py").write_text("class Rig: ...")
    (tmp_path / "controllers").mkdir()
    (tmp_path / "controllers/pid.py").write_text("class Pid:\n    def __call__(self, state): return 'coast'")
    pickled = python("-c", SCRIPT, folder=tmp_path)

    # With -S, nothing that is installed can be found.
    reading = (
        f"import pickle; print(*(type(it).__module__ for it in pickle.loads(bytes.fromhex({pickled!r}))))"
    )
    assert python("-S", "-c", reading, folder=tmp_path).split() == ["sim", "controllers.pid"]
