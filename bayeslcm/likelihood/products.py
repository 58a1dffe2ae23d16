"""A tree of partial products that rows share, so that a pattern costs a few look-ups however many results it has."""

import math
from typing import NamedTuple

import numpy as np

from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood.rows import Rows

BLOCK = 8  # classifiers in one branch of the tree


class Products(NamedTuple):
    """A node is its parent's product times one factor, and node 0 is one. A row is a product of nodes.

    A row's last node is its leaf and the others are its head. Rows are visited in runs of one group and head. Loops
    over `head` and `run_of` end at a marker: the compiler would unroll counted ones, which slows them when short.
    """

    parent: np.ndarray  # by node
    factor: np.ndarray  # by node: 2 * (rate group * classifiers + classifier) + result
    group: np.ndarray  # by run
    head: np.ndarray  # each run's nodes, followed by 0
    run_of: np.ndarray  # by visit, followed by a run that does not exist
    leaf: np.ndarray  # by visit
    order: np.ndarray  # by visit: the row

    @classmethod
    def of(cls, rows: Rows, classifiers: int, rate_group: np.ndarray) -> "Products":
        patterns = rows.patterns
        factor = 2 * (rate_group[patterns.row] * classifiers + patterns.classifier) + patterns.result
        width = math.ceil(classifiers / max(2, math.ceil(classifiers / BLOCK)))
        tree = _grow(patterns.row, factor, patterns.classifier // width)
        if len(tree[0]) + len(tree[2]) > 0.8 * len(factor) > 100:  # too little is shared to pay for the branches
            tree = _grow(patterns.row, factor, np.arange(len(factor)))
        parent, node_factor, node, node_row = tree
        last = np.diff(node_row, append=len(rows)) != 0
        leaf, heads = np.zeros(len(rows), np.int64), np.bincount(node_row[~last], minlength=len(rows))
        leaf[node_row[last]] = node[last]
        head = np.where(heads > 1, len(parent) + np.arange(len(rows)), np.bincount(node_row, node * ~last, len(rows)))
        key = rows.group * (len(parent) + len(rows)) + head.astype(np.int64)
        order = np.lexsort((key, heads))  # heads of one length together, so that the processor predicts their ends
        begins = np.diff(key[order], prepend=-1) != 0
        shared = Patterns.from_lengths(heads, node[~last], last[~last]).take(order[begins])
        marked, run_of = np.insert(shared.classifier, shared.start[1:], 0), np.cumsum(np.append(begins, True)) - 1
        parts = parent, node_factor, rows.group[order[begins]], marked, run_of, leaf[order], order
        return cls(*(part.astype(np.uint32) for part in parts))


def _grow(row: np.ndarray, factor: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each node's parent and factor; and for each stretch of entries in one row and block, its node and its row."""
    place = np.arange(len(row))
    first = (np.diff(row, prepend=-1) != 0) | (np.diff(block, prepend=-1) != 0)
    depth = (place - np.maximum.accumulate(np.where(first, place, 0))) % BLOCK
    run = np.cumsum(depth == 0) - 1
    leaf = np.zeros(np.count_nonzero(depth == 0), np.int64)
    span, nodes, size = factor.max(initial=0) + 1, [np.zeros(1, np.int64)], 1
    for level in range(depth.max(initial=0) + 1):
        entries = np.flatnonzero(depth == level)
        keys, which = np.unique(leaf[run[entries]] * span + factor[entries], return_inverse=True)
        leaf[run[entries]] = size + which
        nodes.append(keys)
        size += len(keys)
    return *np.divmod(np.concatenate(nodes), span), leaf, row[depth == 0]
