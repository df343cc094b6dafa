"""Hill climbing: one option for each region, with the highest utility that two budgets allow."""

import numpy as np

MOST_EXCHANGES = 8
MOST_PAIRS = 64
"""Exchanges are tried among this many of the best moves each way, which on a small problem are all."""
FEW_REGIONS = 8
SLOPES = np.geomspace(1e-3, 1e3, 48)


def climb(utility: np.ndarray, costs: np.ndarray, budgets: np.ndarray) -> np.ndarray:
    """Takes regions × options, budgets × regions × options, and the budgets. Option 0 must cost nothing.

    It climbs by the moves that gain most for their share of the budgets, and then trades one region's option against
    another's while that gains. Among few regions one can block the way, so it climbs again without each.
    """
    shares, rows = costs / np.maximum(budgets, 1e-9)[:, None, None], np.arange(len(utility))

    def summit(without: int | None = None) -> np.ndarray:
        worth = utility * (rows != without)[:, None]
        return _exchange(utility, shares, _ascend(utility, shares, _ascend(worth, shares, _foothills(worth, shares))))

    first = summit()
    others = map(summit, np.flatnonzero(first).tolist()) if len(rows) <= FEW_REGIONS else ()
    return max([first, *others], key=lambda chosen: utility[rows, chosen].sum())


def _foothills(utility: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Takes at once all moves above the lowest slope whose moves fit together, which is how the climb would begin."""
    options = (utility - SLOPES[:, None, None] * utility.max(initial=0) * shares.sum(axis=0)).argmax(axis=2)
    fits = (shares[:, np.arange(len(utility)), options].sum(axis=2) <= 1).all(axis=0)
    return options[fits.argmax()] * fits.any()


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
        region, option = _best(slopes)
        chosen[region] = option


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
