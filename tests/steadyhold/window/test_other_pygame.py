"""`pip install pygame` overwrites pygame-ce, since both are imported as `pygame`."""

import os
import subprocess
import sys

import pytest

# The report itself is tested elsewhere, and takes long.
BRIEF_REPORT = """
import sys
import steadyhold.report as report
from steadyhold.cli import main

write = report.write_report
report.write_report = lambda name, out: write(name, out, controller="none", runs=2, sections=["cost"])
main(sys.argv[1:])
"""


@pytest.fixture
def steadyhold(tmp_path):
    (tmp_path / "pygame.py").write_text("__version__ = '2.6.1'")
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", BRIEF_REPORT, *arguments],
            cwd=tmp_path,
            env=headless,
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only pygame can tell that there is no display")
@pytest.mark.long
def test_with_no_display_the_report_is_still_written(steadyhold, tmp_path):
    assert "Wrote steadyhold-report.html" in steadyhold().stdout
    assert (tmp_path / "steadyhold-report.html").stat().st_size


@pytest.mark.long
def test_the_window_names_the_cure(steadyhold):
    done = steadyhold("view")
    assert done.returncode == 2
    assert "pip install pygame-ce" in done.stderr and "Traceback" not in done.stderr
