"""A tree of partial products that rows share, so that a pattern costs a few look-ups however many results it has.

The table's lines are split into blocks, and within a block the look-ups of all rows form one branch. With lines
a, b | c, d and the rows 1100, 1101 and 1001, where a1 means that a is 1:

    node    0    1    2    3    4    5    6              row     head    leaf
    parent  -    0    1    1    0    4    4              1100    2       5
    factor  -    a1   b1   b0   c0   d0   d1             1101    2       6
                                                         1001    3       6

Six multiplications fill the tree. A row is its head's nodes times its leaf, and the first two rows form a run, which
multiplies its head once.
"""

import math
from typing import NamedTuple

import numpy as np

from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood.lookups import Lookups

BLOCK = 8  # lines in one branch of the tree
LITTLE_SHARED = 0.8  # nodes and stretches for each entry, from which branches do not pay


class Products(NamedTuple):
    """A node is its parent's product times one factor, and node 0 is one.

    Rows are visited in runs of one group and head. Loops over `head` and `run_of` end at a marker: the compiler would
    unroll counted ones, which slows them when short.
    """

    parent: np.ndarray  # by node
    factor: np.ndarray  # by node: a `Lookups.code`
    group: np.ndarray  # by run
    head: np.ndarray  # each run's nodes, followed by 0
    run_of: np.ndarray  # by visit, followed by a run that does not exist
    leaf: np.ndarray  # by visit
    order: np.ndarray  # by visit: the row

    @classmethod
    def of(cls, lookups: Lookups) -> "Products":
        tree, rows = _cheapest_tree(lookups), len(lookups.entries)
        is_leaf = np.diff(tree.row, append=rows) != 0
        leaf = np.zeros(rows, np.int64)
        leaf[tree.row[is_leaf]] = tree.node[is_leaf]
        lengths = np.bincount(tree.row[~is_leaf], minlength=rows)
        heads = Patterns.from_lengths(lengths, tree.node[~is_leaf], is_leaf[~is_leaf])

        # A head of one node is named by that node. A longer one is seldom shared, and gets a name of its own.
        only_node = np.bincount(heads.row, heads.classifier, rows).astype(np.int64)
        name = np.where(lengths > 1, len(tree.parent) + np.arange(rows), only_node)
        run = lookups.group * (len(tree.parent) + rows) + name
        order = np.lexsort((run, lengths))  # heads of one length together, so that the processor predicts their ends
        begins_run = np.diff(run[order], prepend=-1) != 0
        leaders = order[begins_run]

        shared = heads.take(leaders)
        head = np.insert(shared.classifier, shared.start[1:], 0)
        run_of = np.cumsum(np.append(begins_run, True)) - 1
        arrays = tree.parent, tree.factor, lookups.group[leaders], head, run_of, leaf[order], order
        return cls(*(array.astype(np.uint32) for array in arrays))


class _Tree(NamedTuple):
    """A stretch is a row's consecutive entries in one block, which end at one node."""

    parent: np.ndarray  # by node
    factor: np.ndarray  # by node
    node: np.ndarray  # by stretch
    row: np.ndarray  # by stretch


def _cheapest_tree(lookups: Lookups) -> _Tree:
    entries, factor = lookups.entries, lookups.code
    blocks = max(2, math.ceil(lookups.lines / BLOCK))
    tree = _grow(entries.row, factor, block=entries.classifier // math.ceil(lookups.lines / blocks))
    if len(tree.parent) + len(tree.node) > LITTLE_SHARED * len(factor) > 100:
        return _grow(entries.row, factor, block=np.arange(len(factor)))
    return tree


def _grow(row: np.ndarray, factor: np.ndarray, block: np.ndarray) -> _Tree:
    """Level by level: entries with the same parent and factor share a node."""
    place = np.arange(len(row))
    begins_block = (np.diff(row, prepend=-1) != 0) | (np.diff(block, prepend=-1) != 0)
    depth = (place - np.maximum.accumulate(np.where(begins_block, place, 0))) % BLOCK
    stretch = np.cumsum(depth == 0) - 1
    reached = np.zeros(np.count_nonzero(depth == 0), np.int64)  # each stretch's node so far
    factors = factor.max(initial=0) + 1
    levels, size = [np.zeros(1, np.int64)], 1
    for level in range(depth.max(initial=0) + 1):
        entries = np.flatnonzero(depth == level)
        nodes, node_of = np.unique(reached[stretch[entries]] * factors + factor[entries], return_inverse=True)
        reached[stretch[entries]] = size + node_of
        levels.append(nodes)
        size += len(nodes)
    parent, node_factor = np.divmod(np.concatenate(levels), factors)
    return _Tree(parent, node_factor, reached, row[depth == 0])
