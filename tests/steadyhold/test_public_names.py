import subprocess
import sys

import steadyhold as sh


def succeeds(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_public_name_loads_as_itself():
    assert {"InputError", "Recognizer", "ScenarioEnv", "avo", "simulate"} <= set(sh.__all__)
    for name in sh.__all__:
        assert getattr(sh, name).__name__.rpartition(".")[2] == name


def test_the_commands_help_imports_neither_numpy_nor_numba():
    hidden = "import sys; sys.modules.update(numpy=None, numba=None)\n"
    assert "Usage" in succeeds(hidden + "from steadyhold.cli import main; main(['--help'])")


def test_help_and_star_need_no_extras():
    hidden = "import sys; sys.modules.update(gymnasium=None, sklearn=None, distributed=None)\n"
    shown = succeeds(hidden + "import steadyhold; from steadyhold import *; Recognizer; help(steadyhold)")
    assert "Steadyhold: synthesize" in shown
