"""Names for components, with their options read from their constructors.

An argument with a default is an *option*: users set it as a config key of the same name, in capitals.
An argument without one is a *build argument* (`num_classes`, `tasks`, ...), handed over by name.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.options import Option, fold
from dassl_ssdg.core.user_code import remember_code

Factory = TypeVar("Factory", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Entry:
    """A registered component. A trainer's entry may carry a recipe: the config that sets it up."""

    name: str
    factory: Callable[..., Any]
    recipe: Path | None = None

    @property
    def summary(self) -> str:
        text = self.recipe.read_text("utf-8-sig") if self.recipe else inspect.getdoc(self.factory) or ""
        return text.partition("\n")[0].lstrip("# ")

    @cached_property
    def _arguments(self) -> list[inspect.Parameter]:
        arguments = inspect.signature(self.factory).parameters.values()
        return [each for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]

    @cached_property
    def build_arguments(self) -> list[str]:
        return [each.name for each in self._arguments if each.default is each.empty]

    @cached_property
    def options(self) -> dict[str, Option]:
        function = self.factory.__init__ if inspect.isclass(self.factory) else self.factory
        hints = get_type_hints(function, include_extras=True)
        return {
            each.name: Option(hints.get(each.name, type(each.default)), each.default)
            for each in self._arguments
            if each.default is not each.empty
        }

    def build(self, options: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
        for name in self.build_arguments:
            if name not in arguments:
                raise InputError(
                    f"{self.name} asks for '{name}', which is no build argument. "
                    f"Give it a default to make it an option. {suggest(name, arguments)}"
                )
        return self.factory(**{name: arguments[name] for name in self.build_arguments}, **options)


class Registry:
    """The components of one kind. Look-up ignores case, hyphens, underscores and spaces."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.contract: type = object
        self._entries: dict[str, Entry] = {}
        # Asked about names that nobody registered; this is how every timm model is a backbone.
        self.fallback: Callable[[str], Entry | None] = lambda name: None
        self.hint = ""  # what else a name may be, for the message about an unknown one
        self._aliases: dict[str, str] = {}

    def add(self, entry: Entry) -> None:
        if fold(entry.name) in self._entries:
            raise InputError(f"The {self.kind} name '{entry.name}' is registered twice. Choose another name.")
        remember_code(entry.factory)
        self._entries[fold(entry.name)] = entry

    def alias(self, other_name: str, name: str) -> None:
        """Accepts Dassl's name for a component, unless a plug-in registers that name."""
        self._aliases[fold(other_name)] = fold(name)

    def register(self, name: str = "") -> Callable[[Factory], Factory]:
        """Decorates a class or function, which is then known as `name` or else by its own name."""

        def decorate(factory: Factory) -> Factory:
            self.add(Entry(name or factory.__name__, factory))
            return factory

        return decorate

    def require(self, contract: Class) -> Class:
        """Decorates the base class that every component of this kind must be an instance of."""
        self.contract = contract
        return contract

    def get(self, name: str) -> Entry:
        entry = self._entries.get(fold(name)) or self._entries.get(self._aliases.get(fold(name), ""))
        entry = entry or self.fallback(name)
        if entry is None:
            known = suggest(name, (each.name for each in self))
            raise InputError(f"Unknown {self.kind} '{name}'. {known} {self.hint}".rstrip())
        return entry

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())


DATASET_REGISTRY = Registry("dataset")
BACKBONE_REGISTRY = Registry("backbone")
NORM_REGISTRY = Registry("norm")
HEAD_REGISTRY = Registry("head")
AUGMENTER_REGISTRY = Registry("augmenter")
FEATURE_AUGMENTER_REGISTRY = Registry("feature augmenter")
STYLE_ENGINE_REGISTRY = Registry("style engine")
PSEUDO_LABELER_REGISTRY = Registry("pseudo-labeler")
ALIGNER_REGISTRY = Registry("aligner")
FILTER_REGISTRY = Registry("filter")
LOSS_REGISTRY = Registry("loss")
SAMPLER_REGISTRY = Registry("sampler")
TUNING_REGISTRY = Registry("tuning policy")
INSERT_REGISTRY = Registry("insert")
CRITERION_REGISTRY = Registry("criterion")
UPDATE_RULE_REGISTRY = Registry("update rule")
LOGGER_REGISTRY = Registry("logger")
TRAINER_REGISTRY = Registry("trainer")
