"""The names and versions of stored files. Every earlier version of each can still be read."""

from typing import Any

from dassl_ssdg.core.errors import InputError

CONFIG_FILE, CONFIG_VERSION = "config.yaml", 2
SPLIT_FILE, SPLIT_VERSION = "split.json", 1
IDENTITY_FILE, IDENTITY_VERSION = "identity.json", 1
CHECKPOINT_FILE, CHECKPOINT_VERSION = "checkpoint.pt", 2
MODEL_FILE, MODEL_VERSION = "model.safetensors", 2
PARTS_FILE, PARTS_VERSION = "parts.safetensors", 1
RESULT_FILE, RESULT_VERSION = "result.json", 2
FEATURES_FILE, FAILURE_FILE = "features.npz", "failure.txt"
SCORES_PREFIX = "scores-"  # a folder in a study's run, for its scores under other test keys or test images
STUDY_VERSION = 2
ONNX_VERSION = 1

# Raise it when a built-in part, its default or the engine changes what a config trains. Runs and caches
# of another version are never taken for current ones.
COMPUTATION_VERSION = 1


def read_version(stated: Any, current: int, origin: object) -> int:
    if not str(stated).isdecimal() or int(stated) < 1:
        raise InputError(f"{origin} was not written by dassl_ssdg, or is damaged.")
    if int(stated) > current:
        raise InputError(f"{origin} was written by a later version of dassl_ssdg. Upgrade.")
    return int(stated)
