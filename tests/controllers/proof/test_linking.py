import numpy as np

from steadyhold.design.catalog import controller_for
from steadyhold_controllers.proof.search.graph import targets_of
from steadyhold_controllers.proof.search.linking import link
from steadyhold_controllers.proof.trusted.images import advance, closed_loop, inside
from steadyhold_controllers.proof.trusted.paving import LEAF, UNPROVED, Refinement


def test_links_lead_to_exactly_the_cells_that_the_images_touch(spinner, spinner_recognizer, monkeypatch):
    monkeypatch.setattr(
        "steadyhold_controllers.proof.search.linking._USUAL_LINKS_A_CELL", 1
    )  # So that room runs out.
    random, region = np.random.default_rng(0), spinner.region
    rules = controller_for(spinner, spinner_recognizer).decision_list()
    loop = closed_loop(spinner.world, rules, inside(region.target, region.half_width))
    cells = Refinement(loop.domain)
    for depth in range(12):
        axes = random.integers(LEAF if depth > 3 else 0, 3, len(cells.open.nodes), np.int8)
        cells.split(axes)
    kind = random.choice(["open", "safe", "lost"], len(cells.open.nodes), p=[0.8, 0.19, 0.01])
    boxes = cells.open.boxes
    cells.rank[cells.open.nodes] = np.where(kind == "safe", 0, UNPROVED)
    cells.open = cells.open.chosen(kind == "open")
    graph = link(loop, cells, 2, 10**7, lambda: None)
    for cell in random.integers(len(cells.open.nodes), size=200):
        (_, images), (leaves,) = advance(loop, cells.open.boxes[[cell]], 2)
        touched = (
            ((images[:, None, 0] <= boxes[:, 1]) & (boxes[:, 0] < images[:, None, 1])).all(axis=2).any(axis=0)
        )
        assert sorted(targets_of(graph, cell)) == list(np.flatnonzero(touched[kind == "open"]))
        assert graph.leaves[cell] == leaves | touched[kind == "lost"].any()
    assert link(loop, cells, 2, len(graph.links.ends) - 1, lambda: None) is None
