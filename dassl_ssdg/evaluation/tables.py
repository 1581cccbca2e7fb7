"""Tables of probabilities, `[N, C]`. With many images and many classes, they wait on disk."""

import tempfile

import numpy as np
import torch

from dassl_ssdg.modeling.calibration import scaled

MAX_VALUES_IN_MEMORY = 10**7


def empty_table(rows: int, columns: int) -> np.ndarray:
    if rows * columns <= MAX_VALUES_IN_MEMORY:
        return np.empty((rows, columns), np.float32)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.float32, "w+", shape=(rows, columns)))


def scaled_table(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    if temperature == 1:
        return probabilities
    table, size = empty_table(*probabilities.shape), MAX_VALUES_IN_MEMORY // probabilities.shape[1]
    for start in range(0, len(table), size):
        table[start : start + size] = scaled(
            torch.from_numpy(probabilities[start : start + size]), temperature
        )
    return table
