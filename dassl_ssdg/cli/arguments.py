"""The flags and `KEY VALUE` pairs that describe a run, shared by the commands that take one."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dassl_ssdg.core.errors import InputError

if TYPE_CHECKING:
    from dassl_ssdg.config import ConfigSources

KEY = re.compile(r"(SEED|OUTPUT_DIR|USE_CUDA|[A-Z_]+\.[A-Z_][\w.-]*)(=.*)?", re.DOTALL)
FLAG_KEYS = {
    "root": "DATASET.ROOT",
    "output_dir": "OUTPUT_DIR",
    "seed": "SEED",
    "source_domains": "DATASET.SOURCE_DOMAINS",
    "target_domains": "DATASET.TARGET_DOMAINS",
    "trainer": "TRAINER.NAME",
    "backbone": "MODEL.BACKBONE.NAME",
    "head": "MODEL.HEAD.NAME",
    "transforms": "INPUT.TRANSFORMS",
}


class CommandParser(argparse.ArgumentParser):
    """Takes `KEY VALUE` pairs out first, wherever they stand, so that a list flag cannot swallow them."""

    takes_pairs = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self.takes_pairs:
            return super().parse_known_args(args, namespace)
        valued = {flag for action in self._actions if action.nargs != 0 for flag in action.option_strings}
        words, others = iter(sys.argv[1:] if args is None else args), [""]
        pairs: list[str] = []
        for word in words:
            if KEY.fullmatch(word) and others[-1] not in valued:
                pairs += word.split("=", 1) if "=" in word else [word, next(words, "--")]
                if pairs[-1].startswith("--"):
                    self.error(f"{word} has no value. Settings come in pairs: KEY VALUE.")
            else:
                others.append(word)
        options, unknown = super().parse_known_args(others[1:], namespace)
        options.pairs = pairs + options.pairs
        return options, unknown


def add_plugin_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin", action="append", default=[], metavar="FILE_OR_MODULE", help="import it first"
    )


def add_run_flags(parser: CommandParser) -> None:
    parser.takes_pairs = True
    add = parser.add_argument
    add("--trainer", help="a recipe or a trainer class, such as MultiMatch")
    add("--dataset-config-file", default="", metavar="FILE", help="a path, or a bundled name such as pacs")
    add(
        "--config-file",
        action="append",
        default=[],
        metavar="FILE",
        help="laid over the dataset's; repeatable",
    )
    add("--root", help="the folder that holds the datasets; or your own folder or manifest")
    add("--seed", help="decides the split, the weights and every draw")
    add("--source-domains", nargs="+", metavar="DOMAIN", help="by default, all but the targets")
    add("--target-domains", nargs="+", metavar="DOMAIN", help="the domains that training never sees")
    add("--backbone", help="resnet18, resnet50, small_cnn or any timm model")
    add("--head", help="the classifier")
    add("--transforms", nargs="+", metavar="AUGMENTER", help="the weak view")
    add_plugin_flag(parser)
    add("pairs", nargs="*", metavar="KEY VALUE", help="settings that win over everything else")


def flag_settings(options: argparse.Namespace) -> dict[str, Any]:
    given = {key: getattr(options, flag, None) for flag, key in FLAG_KEYS.items()}
    return {key: value for key, value in given.items() if value is not None}


def pair_settings(words: Sequence[str]) -> dict[str, str]:
    if len(words) % 2:
        raise InputError(f"'{words[-1]}' has no value. Settings come in pairs: KEY VALUE.")
    return dict(zip(words[::2], words[1::2]))


def load_registries(options: argparse.Namespace) -> None:
    from dassl_ssdg.core.plugins import load_plugins
    from dassl_ssdg.engine import builtin  # noqa: F401 (registers the components)

    load_plugins(options.plugin)


def config_sources(options: argparse.Namespace) -> "ConfigSources":
    from dassl_ssdg.config import ConfigSources

    load_registries(options)
    overrides = [flag_settings(options), pair_settings(options.pairs)]
    return ConfigSources(options.dataset_config_file, options.config_file, overrides, options.plugin)
