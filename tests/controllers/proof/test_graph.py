import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

from steadyhold_controllers.proof.search.graph import (
    GROUP,
    NEVER,
    Graph,
    Links,
    longest_paths,
    longest_through,
    steps_from,
    steps_to_leave,
    targets_of,
)
from steadyhold_controllers.proof.trusted.pieces import as_bits


def graph_of(edges, leaves, random):
    seats = random.permutation(2 * GROUP)[: len(edges)].astype(np.int32)
    seated, by_seat = np.zeros(2 * GROUP, np.int32), np.zeros((len(edges), 2 * GROUP), bool)
    seated[seats], by_seat[:, seats] = range(len(edges)), edges
    bits = csr_array(as_bits(by_seat))
    links = Links(bits.indptr.astype(np.int32), bits.indices.astype(np.int32), bits.data)
    return Graph(links, seats, seated, leaves)


@pytest.mark.parametrize("seed", range(10))
def test_paths_and_cycles_agree_with_scipy(seed):
    random, count = np.random.default_rng(seed), 60
    edges = random.random((count, count)) < np.where(np.tri(count, k=-1), 0.05, 0.004)
    matrix, leaves = csr_array(edges), random.random(count) < 0.03
    graph = graph_of(edges, leaves, random)
    assert sorted(targets_of(graph, count - 1)) == list(np.flatnonzero(edges[-1]))
    distance = csgraph.shortest_path(matrix, unweighted=True)
    assert (steps_to_leave(graph) == distance[:, leaves].min(axis=1, initial=NEVER)).all()

    sources = random.random(count) < 0.3
    assert (steps_from(graph, sources) == distance[sources].min(axis=0, initial=NEVER)).all()
    rank, cyclic = longest_paths(graph, sources)
    leads = np.isfinite(distance)
    visited, on_cycle = leads[sources].any(axis=0), (edges & leads.T).any(axis=1)
    assert (cyclic == on_cycle & visited).all()
    longest = np.zeros(count)
    for _ in range(count):
        longest = 1 + (edges * longest).max(axis=1)
    expected = np.where(leads[:, on_cycle | leaves].any(axis=1), NEVER, longest)
    assert (rank == expected * visited).all()

    rank[rank == NEVER], before = 0, np.zeros(count)
    for _ in range(count):
        before = (edges.T * (rank > 0) * (before + 1)).max(axis=1)
    assert (longest_through(graph, rank) == before + rank).all()
