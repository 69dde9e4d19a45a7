import subprocess
import sys

import pytest

USE = """
import pickle
from controllers import teacher
from scenarios.mine import GAIN
import recognizer.notes

assert pickle.loads(pickle.dumps(sh.InputError)) is sh.InputError and sh.PlantError and sh.load
print(teacher(), controllers.teacher(), GAIN, recognizer.notes.TEXT)
"""


@pytest.mark.parametrize(
    "first",
    [
        "import steadyhold as sh, controllers\nassert sh.scenario('spinner').dt == 0.25",
        "import controllers, steadyhold as sh",
        "from scenarios import mine\nimport controllers, steadyhold as sh",
    ],
    ids=["ours first", "by a module", "by a module of a package"],
)
def test_a_script_and_its_neighbours_may_have_the_names_of_our_packages(tmp_path, first):
    files = {
        "sim.py": first + USE,
        "controllers.py": "import steadyhold\nprint('once')\ndef teacher():\n    return 'mine'\n",
        "scenarios/__init__.py": "",
        "scenarios/mine.py": "import steadyhold\nfrom .gains import GAIN",
        "scenarios/gains.py": "GAIN = 3",
        "recognizer/__init__.py": "",
        "recognizer/notes.py": "from scenarios.mine import GAIN\nTEXT = 'x' * GAIN",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, "sim.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\nmine mine 3 xxx\n", "")
