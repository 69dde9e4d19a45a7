"""Paths and cycles in a graph whose cells each lead to many that lie close together.

Cells sit in groups, and one link stands for all of a cell's edges into a group, with a bit for each seat.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.proof.trusted.pieces import lowest_bit
from steadyhold_core.arrays import Flags, Indices, Integers
from steadyhold_core.jit.kernels import kernel

NEVER = np.iinfo(np.int32).max
GROUP = 64

_plain = partial(kernel, allocates=False)


class Links(NamedTuple):
    """Those from `starts[i]` to `starts[i + 1]` join cell i to the groups `ends`; or, reversed, group i to cells."""

    starts: Indices
    ends: Indices
    bits: Integers


class Graph(NamedTuple):
    links: Links
    seats: Indices
    """For each cell, GROUP × its group + its bit."""
    seated: Indices
    """For each seat that is taken, its cell."""
    leaves: Flags
    """The cells that may also lead somewhere unproved that is not in the graph."""

    @property
    def groups(self) -> int:
        return len(self.seated) // GROUP


def targets_of(graph: Graph, cell: int) -> Indices:
    own = slice(*graph.links.starts[cell : cell + 2])
    link, bit = np.nonzero(graph.links.bits[own, None] >> np.arange(GROUP) & 1)
    return np.asarray(graph.seated[GROUP * graph.links.ends[own][link] + bit])


def steps_to_leave(graph: Graph) -> Indices:
    """For each cell, the fewest edges to one that may leave; NEVER if there is no such path."""
    links, groups = graph.links, graph.groups
    back = Links(np.zeros(groups + 1, np.int32), np.empty_like(links.ends), np.empty_like(links.bits))
    _reverse(links, back)
    steps, queue, queued = _seeded(graph.leaves)
    _spread_back(graph.seats, back, steps, queue, queued, np.zeros(groups, np.int64))
    return steps


def steps_from(graph: Graph, sources: Flags) -> Indices:
    """For each cell, the fewest edges to it from one of `sources`; NEVER if there is no path."""
    steps, queue, queued = _seeded(sources)
    _spread(graph, steps, queue, queued, np.zeros(graph.groups, np.int64))
    return steps


def longest_paths(graph: Graph, sources: Flags) -> tuple[Indices, Flags]:
    """Rank the cells that `sources` lead to, and mark those on cycles. The others get the rank 0.

    A cell's rank is one more than the greatest that it leads to, or NEVER if it leads to a cycle or may leave.
    """
    rank, cyclic = np.zeros(len(sources), np.int32), np.zeros(len(sources), bool)
    work, seen = np.zeros((5, len(rank)), np.int32), np.zeros(graph.groups, np.int64)
    _search_depth_first(graph, np.flatnonzero(sources), rank, cyclic, work, seen)
    return rank, cyclic


def longest_through(graph: Graph, rank: Indices) -> Indices:
    """The most cells on a path through each cell that `longest_paths` gave a `rank`, if none got NEVER."""
    before = np.zeros_like(rank)
    _count_before(graph, np.argsort(-rank)[: np.count_nonzero(rank)], before)
    return before + rank


def _seeded(sources: Flags) -> tuple[Indices, Indices, int]:
    """The steps that a breadth-first search starts with, its queue, and how many cells are in that."""
    queue, first = np.empty(len(sources), np.int32), np.flatnonzero(sources)
    queue[: len(first)] = first
    return np.where(sources, 0, NEVER).astype(np.int32), queue, len(first)


@_plain
def _reverse(links: Links, back: Links) -> None:
    for link in range(len(links.ends)):
        back.starts[links.ends[link]] += 1
    for group in range(1, len(back.starts)):
        back.starts[group] += back.starts[group - 1]
    for cell in range(len(links.starts) - 1):
        for link in range(links.starts[cell], links.starts[cell + 1]):
            place = back.starts[links.ends[link]] - 1
            back.starts[links.ends[link]], back.ends[place], back.bits[place] = place, cell, links.bits[link]


@_plain
def _spread_back(
    seats: Indices, back: Links, steps: Indices, queue: Indices, queued: int, newest: Integers
) -> None:
    """A step at a time, so that a group's links are read once for all of its cells that have just been reached."""
    done = 0
    while done < queued:
        first, done = done, queued
        for place in range(first, done):
            newest[seats[queue[place]] // GROUP] |= 1 << seats[queue[place]] % GROUP
        for place in range(first, done):
            group = seats[queue[place]] // GROUP
            bits, newest[group] = newest[group], 0
            for link in range(back.starts[group], back.starts[group + 1] if bits else 0):
                cell = back.ends[link]
                if ((back.bits[link] & bits) != 0) & (steps[cell] == NEVER):
                    steps[cell], queue[queued] = steps[queue[place]] + 1, cell
                    queued += 1


@_plain
def _spread(graph: Graph, steps: Indices, queue: Indices, queued: int, seen: Integers) -> None:
    links, done = graph.links, 0
    while done < queued:
        cell = queue[done]
        done += 1
        for link in range(links.starts[cell], links.starts[cell + 1]):
            group = links.ends[link]
            bits = links.bits[link] & ~seen[group]
            seen[group] |= bits
            while bits:
                bit, bits = lowest_bit(bits)
                target = graph.seated[GROUP * group + bit]
                if steps[target] == NEVER:
                    steps[target], queue[queued] = steps[cell] + 1, target
                    queued += 1


@_plain
def _search_depth_first(
    graph: Graph, roots: Integers, rank: Indices, cyclic: Flags, work: Indices, seen: Integers
) -> None:
    """Tarjan's search for strong components. `low` becomes NEVER once a cell's component is complete."""
    starts, groups, bits = graph.links
    order, low, link_at, path, pending = work[0], work[1], work[2], work[3], work[4]
    visited = waiting = 0
    for root in roots:
        path[0], depth = root, int(order[root] == 0)
        while depth:
            cell = path[depth - 1]
            if order[cell] == 0:
                visited += 1
                order[cell], low[cell], link_at[cell], pending[waiting] = visited, visited, starts[cell], cell
                waiting += 1
                seen[graph.seats[cell] // GROUP] |= 1 << graph.seats[cell] % GROUP
            link = link_at[cell]
            while link < starts[cell + 1] and not bits[link] & ~seen[groups[link]]:
                link += 1
            link_at[cell] = link
            if link < starts[cell + 1]:
                bit, _ = lowest_bit(bits[link] & ~seen[groups[link]])
                path[depth] = graph.seated[GROUP * groups[link] + bit]
                depth += 1
                continue
            depth -= 1
            least, greatest = NEVER, NEVER if graph.leaves[cell] else 0
            for link in range(starts[cell], starts[cell + 1]):
                left = bits[link]
                while left:
                    bit, left = lowest_bit(left)
                    target = graph.seated[GROUP * groups[link] + bit]
                    least, greatest = min(least, low[target]), max(greatest, rank[target])
            low[cell], cyclic[cell] = min(low[cell], least), least != NEVER  # A pending cell leads back here.
            rank[cell] = NEVER if cyclic[cell] or greatest == NEVER else greatest + 1
            if low[cell] == order[cell]:
                while low[cell] != NEVER:
                    waiting -= 1
                    low[pending[waiting]] = NEVER


@_plain
def _count_before(graph: Graph, by_falling_rank: Integers, before: Indices) -> None:
    links = graph.links
    for cell in by_falling_rank:
        count = before[cell] + 1
        for link in range(links.starts[cell], links.starts[cell + 1]):
            bits = links.bits[link]
            while bits:
                bit, bits = lowest_bit(bits)
                target = graph.seated[GROUP * links.ends[link] + bit]
                before[target] = max(before[target], count)
