"""The tests that are too slow for every change: each shipped scenario, the slowest controllers, a Dask cluster.

uv run python benchmarks/long_tests.py
"""

import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    sys.exit(pytest.main([str(Path(__file__).parents[1] / "tests"), "-m", "long", "-n", "2", *sys.argv[1:]]))
