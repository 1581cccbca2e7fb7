"""The resolved config, a frozen yacs node: building parts from it, comparing it, writing it."""

import json
from collections.abc import Mapping
from copy import copy
from typing import Any, TypeAlias

import yaml
from yacs.config import CfgNode

from dassl_ssdg.config import schema
from dassl_ssdg.config.layers import flatten
from dassl_ssdg.core.errors import contract_error
from dassl_ssdg.core.formats import CONFIG_VERSION
from dassl_ssdg.core.registry import Registry

Config: TypeAlias = CfgNode


def make_node(flat: Mapping[str, Any]) -> Config:
    cfg = CfgNode()  # filled key by key, since yacs would copy a tree anew at each of its levels
    for key, value in flat.items():
        *sections, leaf = key.split(".")
        branch = cfg
        for section in sections:
            if section not in branch:
                branch[section] = CfgNode()
            branch = branch[section]
        branch[leaf] = CfgNode(value) if isinstance(value, dict) else copy(value)
    cfg.freeze()
    return cfg


def build_part(registry: Registry, node: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
    """Builds the component that `node` names, with the options that `node` holds."""
    entry = registry.get(node["NAME"])
    part = entry.build({name: node[name.upper()] for name in entry.options}, arguments)
    if not isinstance(part, registry.contract):
        raise contract_error(
            entry.factory, f"as a {registry.kind}, it must make a {registry.contract.__name__}"
        )
    return part


def switched_on(node: Config) -> dict[str, dict[str, Any]]:
    """The parts of a section such as TRAINER.FILTERS that are on, each ready for `build_part`."""
    return {name: {"NAME": name, **options} for name, options in node.items() if options is not False}


def flat_values(cfg: Config) -> dict[str, Any]:
    """What the run computes, by dotted key: no bookkeeping, and no part that is switched off."""
    return {
        key: value
        for key, value in flatten(_plain(cfg))
        if key not in (*schema.BOOKKEEPING_KEYS, *schema.SWITCHES)
        and not key.startswith(schema.LOGGERS)
        and not (value is False and key.rpartition(".")[0] in schema.SWITCHES)
    }


def differences(first: Config, second: Config) -> dict[str, tuple[Any, Any]]:
    """The keys on which two configs compute different things, each with both values."""
    one, other = flat_values(first), flat_values(second)
    pairs = {key: (one.get(key, "unset"), other.get(key, "unset")) for key in one | other}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def dump_config(cfg: Config) -> str:
    """YAML that repeats the run. It names no folder, so a repeat cannot land on the original."""
    tree = {"_FORMAT_": CONFIG_VERSION} | _plain(cfg)
    del tree["OUTPUT_DIR"]
    return yaml.safe_dump(tree, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)


def _plain(cfg: Config) -> dict[str, Any]:
    tree: dict[str, Any] = json.loads(json.dumps(cfg))
    return tree
