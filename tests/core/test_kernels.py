"""Compiled code on disk only ever saves time."""

import os
import runpy
import shutil
import struct
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numba
import pytest

from steadyhold_core import PACKAGES

SOURCE = """
from steadyhold_core.jit.kernels import kernel

@kernel
def scaled(x):
    return 1234.567 * x
"""


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Each call gives the kernel as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "scaling.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "scaling.py"), run_name="scaling")["scaled"]


def other_constant(data):
    assert struct.pack("d", 1234.567) in data
    return data.replace(struct.pack("d", 1234.567), struct.pack("d", 1.0))


@pytest.mark.parametrize(
    ("files", "damage"),
    [("*.nbc", other_constant), ("*.nbc", lambda data: data[:99]), ("*.nbi", lambda _: b"\0")],
)
def test_damaged_machine_code_is_compiled_again_and_kept(fresh_kernel, tmp_path, files, damage):
    fresh_kernel()(1.0)
    (path,) = tmp_path.rglob(files)
    path.write_bytes(damage(path.read_bytes()))
    for hits in (0, 1):
        scaled = fresh_kernel()
        assert (scaled(1.0), len(scaled.stats.cache_hits)) == (1234.567, hits)


def test_code_that_a_rival_process_saved_for_other_types_is_not_taken(fresh_kernel, tmp_path):
    scaled = fresh_kernel()
    scaled(1), scaled(1.5)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)  # Both found the index empty, and took the same number.
    assert fresh_kernel()(1.5) == 1234.567 * 1.5


@pytest.mark.long
def test_a_read_only_install_with_no_writable_home_runs(tmp_path):
    for package in PACKAGES:
        folder = import_module(package).__path__[0]
        shutil.copytree(folder, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root, so a file stands wherever a folder would be made.
    for folder in [tmp_path, *filter(Path.is_dir, tmp_path.rglob("*"))]:
        (folder / "__pycache__").touch()
    before = set(tmp_path.rglob("*"))
    usual = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    done = subprocess.run(
        [sys.executable, "-m", "steadyhold", "campaign", "spinner", "--controller=none", "--runs=3"],
        cwd=tmp_path,
        env=usual | {"HOME": str(tmp_path / "__pycache__"), "NUMBA_OPT": "0"},
        capture_output=True,
        text=True,
    )
    assert "spinner" in done.stdout and "Compiling" in done.stderr and "Error" not in done.stderr
    assert set(tmp_path.rglob("*")) == before
