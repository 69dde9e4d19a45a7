"""From the open cells of a paving to their graph: an edge leads to each cell that the loop may take a cell to."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.proof.search.graph import GROUP, Graph, Links
from steadyhold_controllers.proof.trusted.images import Loop, advance, in_parts
from steadyhold_controllers.proof.trusted.paving import (
    LEAF,
    MOST_DEPTH,
    UNPROVED,
    Axes,
    Refinement,
    Tree,
    next_part,
)
from steadyhold_controllers.proof.trusted.pieces import Owned, as_bits, own_rows
from steadyhold_core.arrays import Flags, Floats, Indices, Integers
from steadyhold_core.jit.kernels import kernel

_USUAL_LINKS_A_CELL = 64


class _Planes(NamedTuple):
    """The different cuts within each group, from `starts[group]` on, with the leaves that each puts on either side."""

    starts: Indices
    axis: Axes
    cut: Floats
    below: Integers
    above: Integers


class _Groups(NamedTuple):
    """A group is a largest subtree with up to GROUP leaves."""

    size: Indices
    """For each node, the leaves under it,"""
    seat: Indices
    """and where the first of them sits, if it is within a group."""
    planes: _Planes
    open: Integers
    """For each group, its open cells,"""
    lost: Integers
    """and the unproved ones that are closed."""


class _Part(NamedTuple):
    """Of a graph: for some cells in turn, how many links each has, those links, and which of the cells may leave."""

    counts: Indices
    ends: Indices
    bits: Integers
    leaves: Flags


def link(
    loop: Loop, cells: Refinement, steps: int, most_links: int, tick: Callable[[], None]
) -> Graph | None:
    """The graph of `steps` periods, or None if it has too many links."""
    groups, parts, total = _grouped(cells), [], 0

    def link_part(part: slice) -> _Part:
        return _linked(cells.tree, groups, *advance(loop, cells.open.boxes[part], steps))

    for part in in_parts(link_part, len(cells.open.nodes)):
        parts.append(part)
        if (total := total + len(part.ends)) > most_links:
            return None
        tick()
    counts, ends, bits, leaves = map(np.concatenate, zip(*parts, strict=True))
    seats, seated = groups.seat[cells.open.nodes], np.empty(GROUP * len(groups.open), np.int32)
    seated[seats] = np.arange(len(seats))
    return Graph(Links(np.append(0, counts).cumsum(dtype=np.int32), ends, bits), seats, seated, leaves)


def _linked(tree: Tree, groups: _Groups, images: Owned, leaves: Flags) -> _Part:
    stack, room = np.empty(MOST_DEPTH, np.int32), _USUAL_LINKS_A_CELL * len(leaves)
    while True:
        links = Links(np.zeros_like(images.starts), np.empty(room, np.int32), np.empty(room, np.int64))
        latest_link_to = np.full(len(groups.open), -1, np.int32)
        if _link(tree, groups, images, stack, latest_link_to, links, leaves):
            used = slice(links.starts[-1])
            return _Part(np.diff(links.starts), links.ends[used].copy(), links.bits[used].copy(), leaves)
        room *= 4


def _grouped(cells: Refinement) -> _Groups:
    nodes = len(cells.rank)
    size, seat = np.ones(nodes, np.int32), np.empty(nodes, np.int32)
    planes = _Planes(*(np.zeros(nodes + 1, kind) for kind in ("i4", "i1", "f8", "i8", "i8")))
    count = _seat_leaves(cells.tree, np.empty(MOST_DEPTH, np.int32), size, seat, planes)

    def bits_of(leaves: Indices | Flags) -> Integers:
        flags = np.zeros(GROUP * count, bool)
        flags[seat[leaves]] = True
        return as_bits(flags)

    open_cells, unproved = bits_of(cells.open.nodes), bits_of((size == 1) & (cells.rank == UNPROVED))
    return _Groups(size, seat, planes, open_cells, unproved & ~open_cells)


@partial(kernel, allocates=False)
def _seat_leaves(tree: Tree, stack: Indices, size: Indices, seat: Indices, planes: _Planes) -> int:
    """Fill in the last three, depth first, and count the groups."""
    for node in range(len(size) - 1, -1, -1):
        if tree.axis[node] != LEAF:
            size[node] = size[tree.child[node]] + size[tree.child[node] + 1]
    groups = taken = members = 0
    stack[0], height = 0, 1
    while height:
        height -= 1
        node = stack[height]
        if taken == members and size[node] <= GROUP:
            groups, taken, members = groups + 1, 0, size[node]
            planes.starts[groups] = planes.starts[groups - 1]
        seat[node] = GROUP * (groups - 1) + taken
        axis, cut, child = tree.axis[node], tree.cut[node], tree.child[node]
        if axis == LEAF:
            taken += 1
            continue
        stack[height], stack[height + 1] = child + 1, child
        height += 2
        if taken < members:
            plane, end = planes.starts[groups - 1], planes.starts[groups]
            while plane < end and not (planes.axis[plane] == axis and planes.cut[plane] == cut):
                plane += 1
            planes.axis[plane], planes.cut[plane], planes.starts[groups] = axis, cut, max(end, plane + 1)
            planes.below[plane] |= ~(-1 << size[child]) << taken
            planes.above[plane] |= ~(-1 << size[child + 1]) << (taken + size[child])
    return groups


@partial(kernel, allocates=False)
def _link(
    tree: Tree, groups: _Groups, images: Owned, stack: Indices, link_to: Indices, links: Links, leaves: Flags
) -> bool:
    """Fill in `links`, unless they run out of room, and mark the cells that lead to a lost one."""
    planes, count = groups.planes, 0
    for cell in range(len(leaves)):
        for image in own_rows(images.starts, cell):
            box, stack[0], height = images.boxes[image], 0, 1
            while height:
                node, height = next_part(tree, groups.size, GROUP, box, stack, height)
                group = np.uint32(groups.seat[node]) // GROUP
                touched = groups.open[group] | groups.lost[group]
                if not touched:
                    continue
                for plane in own_rows(planes.starts, group):
                    axis, cut = np.uint8(planes.axis[plane]), planes.cut[plane]
                    # Multiplied, since a branch here would seldom be predicted.
                    missed = planes.below[plane] * (box[0, axis] > cut)
                    touched &= ~(missed | planes.above[plane] * (box[1, axis] <= cut))
                leaves[cell] |= (touched & groups.lost[group]) != 0
                touched &= groups.open[group]
                if link_to[group] >= links.starts[cell]:
                    links.bits[link_to[group]] |= touched
                elif touched:
                    if count == len(links.ends):
                        return False
                    link_to[group], links.ends[count], links.bits[count] = count, group, touched
                    count += 1
        links.starts[cell + 1] = count
    return True
