"""Layers of YAML and overrides, resolved into one frozen config. Components never see it."""

from dassl_ssdg.config.loading import ConfigSources, changed, load_config, restore_config
from dassl_ssdg.config.node import (
    Config,
    build_part,
    differences,
    dump_config,
    flat_values,
    switched_on,
)

__all__ = [
    "Config",
    "ConfigSources",
    "build_part",
    "changed",
    "differences",
    "dump_config",
    "flat_values",
    "load_config",
    "restore_config",
    "switched_on",
]
