"""Hill climbing: one option for each region, with the highest utility that two budgets allow."""

import numpy as np

MOST_EXCHANGES = 16
MOST_PAIRS = 256
"""Exchanges are tried among this many of the best moves each way, which on a small problem are all."""


def climb(utility: np.ndarray, costs: np.ndarray, budgets: np.ndarray) -> np.ndarray:
    """Takes regions × options, budgets × regions × options, and the budgets. Option 0 must cost nothing.

    It climbs by the move that gains most for its share of the budgets, from the foot and from the best single
    move. Then it trades one region's option against another's while that gains.
    """
    shares = costs / np.maximum(budgets, 1e-9)[:, None, None]
    foot, leap = np.zeros((2, len(utility)), int)
    if len(utility):
        region, option = _best(np.where((shares <= 1).all(axis=0), utility - utility[:, :1], -np.inf))
        leap[region] = option
    summits = [_exchange(utility, shares, _ascend(utility, shares, start)) for start in (foot, leap)]
    return max(summits, key=lambda chosen: utility[np.arange(len(chosen)), chosen].sum())


def _moves(utility: np.ndarray, shares: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What each move gains and adds to the costs, and the room that is left."""
    rows = np.arange(len(chosen))
    spent = shares[:, rows, chosen]
    return utility - utility[rows, chosen, None], shares - spent[..., None], 1 - spent.sum(axis=1)[:, None, None]


def _ascend(utility: np.ndarray, shares: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    while True:
        gains, added, room = _moves(utility, shares, chosen)
        slopes = np.where((added <= room).all(axis=0), gains / np.maximum(added.sum(axis=0), 1e-9), 0)
        if not (slopes > 0).any():
            return chosen
        # The regions' steepest moves are independent, so the best eighth of them is taken at once.
        options, steepest = slopes.argmax(axis=1), slopes.max(axis=1)
        regions = np.argsort(-steepest)[: max(1, (steepest > 0).sum() // 8)]
        regions = regions[
            (added[:, regions, options[regions]].clip(0).cumsum(axis=1) <= room[..., 0].clip(0)).all(axis=0)
        ]
        chosen[regions] = options[regions]


def _exchange(utility: np.ndarray, shares: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    options = utility.shape[1]
    for _ in range(MOST_EXCHANGES if len(chosen) else 0):
        gains, added, room = _moves(utility, shares, chosen)
        gains, added = gains.ravel(), added.reshape(len(added), -1)
        slopes = gains / np.maximum(np.abs(added).sum(axis=0), 1e-9)
        up, down = (own[np.argsort(-slopes[own])[:MOST_PAIRS]] for own in map(np.flatnonzero, (gains > 0, gains < 0)))
        fits = (added[:, up, None] + added[:, None, down] <= room).all(axis=0)
        net = (gains[up, None] + gains[down]) * (fits & (up[:, None] // options != down // options))
        if not (net > 1e-12).any():
            break
        first, second = _best(net)
        for move in (up[first], down[second]):
            chosen[move // options] = move % options
        chosen = _ascend(utility, shares, chosen)
    return chosen


def _best(table: np.ndarray) -> tuple[int, int]:
    return divmod(int(table.argmax()), table.shape[1])
