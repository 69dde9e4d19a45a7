import numpy as np
import pytest

from steadyhold_controllers.proof.trusted.paving import LEAF, UNPROVED, Paving, Refinement


def test_a_paving_answers_as_its_cells_do():
    random, box = np.random.default_rng(0), np.array([[-1.0, 2.0], [3.0, 2.5]])
    cells = Refinement(box)
    for depth in range(10):
        count = len(cells.open.nodes)
        cells.split(random.integers(LEAF if depth > 1 else 0, 2, count, np.int8))
    boxes = cells.open.boxes
    rank = np.where(boxes[:, 0].sum(axis=1) > 3.5, UNPROVED, random.integers(5, size=len(boxes)))
    cells.rank[cells.open.nodes] = rank
    paving, lost = cells.finished(), boxes[rank == UNPROVED]
    assert len(paving.axis) < len(cells.rank)

    points = random.uniform(*box, (500, 2))
    holder = ((boxes[:, 0] < points[:, None]) & (points[:, None] <= boxes[:, 1])).all(axis=2).argmax(axis=1)
    assert (paving.contains(points) == (rank[holder] != UNPROVED)).all()
    assert not paving.contains(box[:1] - 0.1)

    probes = np.stack([points, points + 0.1], axis=1)
    touched = ((boxes[:, 0] < probes[:, None, 1]) & (probes[:, None, 0] <= boxes[:, 1])).all(axis=2)
    covered = ~touched[:, rank == UNPROVED].any(axis=1) & (probes[:, 1] <= box[1]).all(axis=1)
    assert (paving.covers(probes) == covered).all()
    assert (paving.covers(probes, 2**31 - 1) == covered).all()
    most = random.integers(5, size=len(probes))
    assert (paving.covers(probes, most) == covered & ((touched * rank).max(axis=1) <= most)).all()
    assert paving.share_of(box) == pytest.approx(1 - np.ptp(lost, axis=1).prod(axis=1).sum() / 2)


def test_the_least_unproved_sliver_keeps_a_share_below_one():
    axis, rank = np.array([0, LEAF, LEAF], np.int8), np.array([UNPROVED, 0, UNPROVED], np.int32)
    left_half = Paving(np.array([[-1.0], [1.0]]), axis, rank)
    assert left_half.share_of(np.array([[-1.0], [0.0]])) == 1
    assert left_half.share_of(np.array([[-1.0], [1e-20]])) < 1


def test_a_flat_box_on_the_lower_face_of_an_unproved_paving_is_not_covered():
    nothing = Paving(
        np.array([[0.0, 0.0], [1.0, 1.0]]), np.array([LEAF], np.int8), np.array([UNPROVED], np.int32)
    )
    assert nothing.share_of(np.array([[0.0, 0.2], [0.0, 0.8]])) == 0
