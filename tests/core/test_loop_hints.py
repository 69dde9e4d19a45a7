import numba
import numpy as np
import pytest

from steadyhold_core.jit.kernels import each_lane
from steadyhold_core.jit.loop_hints import HintingLower
from steadyhold_core.jit.pipeline import KernelCompiler


@pytest.mark.parametrize("lines", [1, 60])  # Python compiles a loop of over 255 instructions differently.
def test_a_loop_over_lanes_is_known_however_long_it_is(monkeypatch, lines):
    spellings, names = [], {"each_lane": each_lane}
    monkeypatch.setattr(HintingLower, "_annotate", lambda _self, _loop, spelling: spellings.append(spelling))
    exec("def add(x):\n for lane in each_lane(len(x)):\n" + "  x[lane] += 1.0\n" * lines, names)
    numba.njit(pipeline_class=KernelCompiler)(names["add"])(np.zeros(4))
    assert spellings == ["each_lane"]
