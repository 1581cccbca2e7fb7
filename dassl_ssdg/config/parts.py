"""The parts that a config switches on, and the files and folders that it names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dassl_ssdg.config import schema
from dassl_ssdg.config.node import Config, switched_on
from dassl_ssdg.core.options import Option, on_disk
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY, Entry


class Setting(NamedTuple):
    key: str
    value: Any
    option: Option

    @property
    def paths(self) -> dict[str, Path]:
        """The files and folders that it names, by their spelling."""
        mark = on_disk(self.option.kind)
        names = self.value if isinstance(self.value, list | tuple) else [self.value]
        return {
            str(name): Path(name).expanduser()
            for name in names
            if mark and name and name not in mark.other_meanings
        }


def parts_of(cfg: Config) -> Iterator[tuple[str, Entry, Mapping[str, Any]]]:
    """Each part's key, its entry in the registry and its options. Loggers are left out."""
    for key, slot in schema.SLOTS.items():
        if (node := _at(cfg, key))["NAME"] != schema.NONE:
            yield key, slot.registry.get(node["NAME"]), node
    for key, registry in schema.SWITCHES.items():
        for name, node in switched_on(_at(cfg, key)).items() if key != schema.LOGGERS else ():
            yield f"{key}.{name}", registry.get(name), node
    for view, chain in _at(cfg, schema.VIEWS).items():
        for node in chain:
            yield f"{schema.VIEWS}.{view}.{node['NAME']}", AUGMENTER_REGISTRY.get(node["NAME"]), node


def settings_of(cfg: Config) -> Iterator[Setting]:
    """Every key, each view's order, and each part's name and options, but for the dataset reader's."""
    for key, option in schema.KEYS.items():
        yield Setting(key, _at(cfg, key), option)
    for view, chain in _at(cfg, schema.VIEWS).items():
        yield Setting(f"{schema.VIEWS}.{view}", [node["NAME"] for node in chain], Option(list[str], None))
    for key, entry, node in parts_of(cfg):
        neutral = schema.SLOTS[key].neutral if key in schema.SLOTS else None
        yield Setting(f"{key}.NAME", entry.name, Option(str, neutral))
        for name, option in entry.options.items() if key != "DATASET" else ():
            yield Setting(f"{key}.{name.upper()}", node[name.upper()], option)


def _at(cfg: Config, key: str) -> Any:
    for name in key.split("."):
        cfg = cfg[name]
    return cfg
