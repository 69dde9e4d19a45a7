import copy
from typing import NamedTuple

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_array_equal

from steadyhold.design.catalog import controller_for
from steadyhold_core.jit.packing import Packed
from steadyhold_sim.loop.batch import Batch


class Inner(NamedTuple):
    flags: np.ndarray
    offset: int


class Outer(NamedTuple):
    scale: float
    inner: Inner
    cube: np.ndarray


def weigh(record):
    record.cube[1, 2, 3] += record.inner.offset
    return record.scale * record.cube[1, 2, 3] + record.inner.flags[2] + record.cube.shape[1]


def test_compiled_code_reads_and_writes_a_packed_record_as_python_does():
    record = Outer(-0.1, Inner(np.array([False, False, True]), -7), np.arange(40.0).reshape(2, 5, 4))
    twin = copy.deepcopy(record)
    assert njit(weigh)(Packed(record)) == weigh(twin)
    assert_array_equal(record.cube, twin.cube)
    with pytest.raises(ValueError, match="not in C order"):
        Packed(record._replace(cube=record.cube.T))


def test_a_copied_batch_goes_on_by_itself(spinner):
    batch = Batch(spinner.world, controller_for(spinner, "none").policy, 0, range(3))
    batch.advance(5)
    twin, before = copy.deepcopy(batch), batch.lanes.motion.state.copy()
    twin.advance(5)
    assert_array_equal(batch.lanes.motion.state, before)
    batch.advance(5)
    assert_array_equal(batch.lanes.motion.state, twin.lanes.motion.state)
    assert (batch.lanes.motion.state != before).all()
