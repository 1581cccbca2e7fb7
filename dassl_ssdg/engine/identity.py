"""What a run computes, wherever its files lie.

`settings`, `data` and `sources` decide the weights. `scoring` decides what is measured with them.
"""

import json
import re
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from dassl_ssdg.config import Config, schema
from dassl_ssdg.config.needs import selects_by_validation
from dassl_ssdg.config.parts import Setting, parts_of, settings_of
from dassl_ssdg.core import registry
from dassl_ssdg.core.files import file_digest
from dassl_ssdg.core.formats import COMPUTATION_VERSION
from dassl_ssdg.core.plugins import module_of
from dassl_ssdg.core.seeding import changed_names, short_digest
from dassl_ssdg.core.user_code import code_digest, is_library_code
from dassl_ssdg.data.catalog import Catalog, file_stamp
from dassl_ssdg.data.listing import scan_folder
from dassl_ssdg.engine.run_data import RunData

MAX_NAMED = 4


@dataclass(frozen=True)
class Identity:
    """`settings` holds the keys that are not at their defaults, so that a new key renames no run.

    The others hold digests, under the words that messages use for them. `sources` is of code and of files.
    """

    settings: dict[str, Any]
    data: dict[str, str]
    sources: dict[str, str]
    scoring: dict[str, str]

    @property
    def inputs(self) -> dict[str, str]:
        return self.data | self.sources

    def folder_name(self) -> str:
        """Runs that differ only in their inputs differ only after the last hyphen."""
        keys = self.settings
        words = [keys["DATASET.NAME"], keys["TRAINER.NAME"], *keys.get("DATASET.TARGET_DOMAINS", [])[:3]]
        words.append(f"seed{keys.get('SEED', schema.KEYS['SEED'].default)}")
        digests = [short_digest(each)[:8] for each in (keys, self.inputs)]
        return "-".join([*(re.sub(r"\W+", "_", word.lower())[:16] for word in words), *digests])

    def other_settings(self, earlier: dict[str, Any]) -> str:
        there, here = earlier, self.settings
        unlike = changed_names(there, here)
        return "; ".join(
            f"{key} is {there.get(key, 'not set')} there and {here.get(key, 'not set')} here"
            for key in unlike[:MAX_NAMED]
        )

    def changed_inputs(self, earlier: "Identity") -> list[str]:
        return changed_names(earlier.inputs, self.inputs)

    def document(self) -> dict[str, Any]:
        return asdict(self)


def identify(data: RunData) -> Identity:
    cfg, digests = data.cfg, dict(data.contents.training_digests)
    if data.contents.peak:
        digests["the bit depth"] = str(data.test_geometry.bit_depth)
    if selects_by_validation(cfg):
        digests["the validation set"] = data.contents.val_digest
    sources = {"the version of the computation": str(COMPUTATION_VERSION)} | _files(cfg) | _code(cfg)
    return Identity(training_settings(cfg), digests, sources, scoring_inputs(data))


def scoring_inputs(data: RunData) -> dict[str, str]:
    keys, columns = data.cfg.TEST, data.cfg.TEST.GROUP_BY
    settings = [data.cfg.INPUT.TEST_FIT, keys.FUSION, keys.NO_TEST, keys.PSEUDO_LABELS, columns, keys.SHIFTS]
    settings += [keys.CALIBRATE, keys.SPECIFICITY, keys.BOOTSTRAP]
    digests = {
        "the test keys": short_digest(settings),
        "the validation set": data.contents.val_digest,
        "the hidden labels": data.contents.hidden_labels_digest,
    }
    if data.test_records:
        digests["the test set"] = data.contents.test_digest
        digests["the test set's groups"] = short_digest([record.group for record in data.test_records])
    for name in columns:
        digests[f"the column {name}"] = short_digest([record.column(name) for record in data.test_records])
    return digests


def training_settings(cfg: Config) -> dict[str, Any]:
    """A reader's options count through the data that it returns, and a path through what is there."""
    unread = {*schema.BOOKKEEPING_KEYS, *schema.TEST_KEYS, "DATASET.ROOT", "DATASET.ALLOW_MISSING_CLASSES"}
    unread -= set(schema.VALIDATION_KEYS if selects_by_validation(cfg) else ())
    values = {
        each.key: _without_paths(each)
        for each in settings_of(cfg)
        if each.key not in unread and not _is_default(each)
    }
    return dict(json.loads(json.dumps(values)))


def folder_pictures(folder: Path) -> dict[Path, str]:
    """The digest of each image under a folder, such as one of styles."""
    images = scan_folder(folder)[0]
    pictures = Catalog(folder).pictures([image.relative_to(folder).as_posix() for image in images])
    return {image: picture.digest for image, picture in zip(images, pictures)}


def _is_default(setting: Setting) -> bool:
    default = setting.option.default
    return bool(setting.value == default or (isinstance(default, tuple) and tuple(setting.value) == default))


def _without_paths(setting: Setting) -> Any:
    paths = setting.paths
    if isinstance(setting.value, list | tuple):
        return ["a path" if each in paths else each for each in setting.value] if paths else setting.value
    return "a path" if paths else setting.value


def _files(cfg: Config) -> dict[str, str]:
    named = {each.key: list(each.paths.values()) for each in settings_of(cfg)}
    for key, entry, node in parts_of(cfg):  # a plug-in may well declare its weights file as plain text
        for name in entry.options if key != "DATASET" and not is_library_code(entry.factory) else ():
            value = node[name.upper()]
            if isinstance(value, str) and file_stamp(Path(value)) and Path(value).is_file():
                named[f"{key}.{name.upper()}"] = [Path(value)]
    return {
        f"what {key} names": short_digest(list(map(_content, paths))) for key, paths in named.items() if paths
    }


def _content(path: Path) -> Any:
    if not path.is_dir():
        return _file_content(path, file_stamp(path)) if path.exists() else None
    images, others = scan_folder(path)
    if images:
        return list(folder_pictures(path).values())
    return [_content(each) for each in others if each.is_file() and not each.name.startswith(".")]


@lru_cache(maxsize=64)
def _file_content(path: Path, stamp: str) -> str:
    return file_digest(path)


def _code(cfg: Config) -> dict[str, str]:
    """Of the parts in use. A plug-in that registers none can only be there to change something else."""
    used = {entry.name: entry.factory for key, entry, _ in parts_of(cfg) if key != "DATASET"}
    digests = {f"the code of {name}": code_digest(factory) for name, factory in used.items()}
    registries = [each for each in vars(registry).values() if isinstance(each, registry.Registry)]
    registering = {getattr(entry.factory, "__module__", "") for each in registries for entry in each}
    for name in cfg.PLUGINS:
        module = module_of(name)
        if not any(f"{each}.".startswith(f"{module.__name__}.") for each in registering):
            digests[f"the plug-in {Path(name).name}"] = code_digest(module)
    return {name: digest for name, digest in digests.items() if digest}
