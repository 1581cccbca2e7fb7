"""Finding images that are one picture, re-saved or resized."""

from collections.abc import Sequence

import numpy as np

from dassl_ssdg.data.images import Geometry

SIDE, COARSE_SIDE = 16, 4
THUMBNAIL = Geometry(SIDE, SIDE, "squash")
MAX_DIFFERENCE = 3.0  # grey levels, as a root mean square over the thumbnail
MAX_RELATIVE_DIFFERENCE = 0.1  # of its own contrast, so that two pale images are not taken for one
NEIGHBOURS = 8


def near_copies(thumbnails: Sequence[np.ndarray]) -> list[tuple[int, int]]:
    """Pairs of positions. Only each image's nearest neighbours at a coarser scale are compared with it."""
    from scipy.spatial import KDTree

    if len(thumbnails) < 2:
        return []
    cell = SIDE // COARSE_SIDE
    coarse = np.stack(thumbnails).reshape(-1, COARSE_SIDE, cell, COARSE_SIDE, cell, 3).mean((2, 4, 5))
    points = coarse.reshape(len(coarse), -1)
    # Averaging cannot raise a root mean square, so this radius misses nothing.
    _, nearest = KDTree(points).query(points, NEIGHBOURS, distance_upper_bound=MAX_DIFFERENCE * COARSE_SIDE)
    pairs = {(min(one, other), max(one, other)) for one, row in enumerate(nearest.tolist()) for other in row}
    return [
        (one, other)
        for one, other in sorted(pairs)
        if one < other < len(points) and _are_alike(thumbnails[one], thumbnails[other])
    ]


def _are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    difference = np.sqrt(np.square(one.astype(float) - other).mean())
    return bool(difference <= min(MAX_DIFFERENCE, MAX_RELATIVE_DIFFERENCE * one.std((0, 1)).mean()))
