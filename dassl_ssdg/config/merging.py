"""Applies layers one over another, checking each key and value as it arrives."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dassl_ssdg.config import schema
from dassl_ssdg.config.dassl_keys import SAME_MEANING, counterpart
from dassl_ssdg.config.layers import Layer, flatten, parse_yaml
from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.options import as_list, fold, match, read_value
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY, Entry, Registry


@dataclass
class Choice:
    """A component, and those of its options that have been set."""

    entry: Entry
    options: dict[str, Any] = field(default_factory=dict)

    def set(self, key: str, name: str, value: Any) -> None:
        option = match(name, self.entry.options)
        if option is None:
            known = (each.upper() for each in self.entry.options)
            raise InputError(f"{key}: {self.entry.name} has no option {name}. {suggest(name, known)}")
        self.options[option] = read_value(key, value, self.entry.options[option].kind)

    def resolved(self) -> dict[str, Any]:
        values = {name: option.default for name, option in self.entry.options.items()} | self.options
        return {name.upper(): value for name, value in values.items()}


Switchboard = dict[str, Choice | None]  # by name, in order; None is switched off


class Merger:
    """The config so far. It starts from the defaults."""

    def __init__(self) -> None:
        self.values = {key: copy.copy(option.default) for key, option in schema.KEYS.items()}
        self.slots: dict[str, Choice | None] = dict.fromkeys(schema.SLOTS)
        self.switches: dict[str, Switchboard] = {key: {} for key in schema.SWITCHES}
        self.views: dict[str, Switchboard] = {}
        neutral = {key: slot.neutral for key, slot in schema.SLOTS.items() if slot.neutral}
        self.apply(
            Layer.of(
                "The defaults",
                neutral | {schema.VIEWS: schema.DEFAULT_VIEWS, f"{schema.LOGGERS}.tensorboard": True},
            )
        )

    def apply(self, layer: Layer) -> None:
        try:
            settings = list(spelled_out(layer))
            if foreign := [
                f"\n  {key}: {counterpart(key)}." for key, _ in settings if self._is_foreign(key, settings)
            ]:
                raise InputError(f"These keys of Dassl's have no equal here:{''.join(foreign)}")
            # A name drops its slot's earlier options, so it must come before the options beside it.
            for key, value in sorted(settings, key=lambda setting: not slot_named_by(setting[0])):
                self._set(key, value)
            self._settle_exclusive({key.upper() for key, _ in settings})
        except InputError as error:
            raise InputError(f"{layer.origin}: {error}") from error

    def resolved(self) -> dict[str, Any]:
        """Every key with its value, defaults included."""
        flat = dict(self.values)
        for key, choice in self.slots.items():
            flat[f"{key}.NAME"] = choice.entry.name if choice else schema.NONE
            flat |= {f"{key}.{name}": value for name, value in (choice.resolved() if choice else {}).items()}
        for key, board in self.switches.items():
            flat[key] = {
                name: choice.resolved() if choice else False for name, choice in sorted(board.items())
            }
        flat[schema.VIEWS] = {
            view: [{"NAME": name} | choice.resolved() for name, choice in chain.items() if choice]
            for view, chain in self.views.items()
        }
        return flat

    def _set(self, key: str, value: Any) -> None:
        if key.upper() in schema.KEYS:
            self.values[key.upper()] = read_value(key, value, schema.KEYS[key.upper()].kind)
            return
        if value in ("", {}) and (
            key.upper() in schema.SWITCHES
            or any(each.startswith(f"{key.upper()}.") for each in self._known_keys())
        ):
            return  # a heading with nothing under it
        if slot := slot_named_by(key):
            self._name(slot, read_value(key, value, str))
            return
        for prefix, registry in schema.SWITCHES.items():
            if rest := _below(prefix, key):
                _switch(self.switches[prefix], registry, key, rest, value)
                return
        if rest := _below(schema.VIEWS, key):
            self._edit_view(key, rest, value)
            return
        prefix, _, name = key.upper().rpartition(".")
        choice = self.slots.get(prefix)
        if choice and match(name, choice.entry.options):
            choice.set(key, name, value)
            return
        owner = f" for {choice.entry.name}" if choice else ""
        siblings = [each for each in self._known_keys() if each.startswith(f"{key.upper().split('.')[0]}.")]
        raise InputError(f"Unknown key {key}{owner}. {suggest(key, siblings or self._known_keys())}")

    def _is_foreign(self, key: str, settings: list[tuple[str, Any]]) -> bool:
        """Whether only Dassl has this key. A plug-in's head may well have an option such as DROPOUT."""
        if counterpart(key) is None:
            return False
        slot, _, option = key.upper().rpartition(".")
        named = [
            schema.SLOTS[slot].registry.get(str(name))
            for each, name in settings
            if slot_named_by(each) == slot and name
        ]
        current = self.slots.get(slot)
        entries = named or ([current.entry] if current else [])
        return not any(match(option, entry.options) for entry in entries)

    def _known_keys(self) -> list[str]:
        switches = [f"{key}.{entry.name}" for key, registry in schema.SWITCHES.items() for entry in registry]
        views = [f"{schema.VIEWS}.{view}" for view in self.views]
        return [*self.resolved(), *switches, *views, *SAME_MEANING]

    def _name(self, slot: str, name: str) -> None:
        if slot in schema.OPTIONAL_SLOTS and fold(name) in (schema.NONE, "off"):
            self.slots[slot] = None
            return
        entry, current = schema.SLOTS[slot].registry.get(name), self.slots[slot]
        if current is None or current.entry.name != entry.name:
            self.slots[slot] = Choice(entry)

    def _edit_view(self, key: str, rest: list[str], value: Any) -> None:
        view = rest[0].lower()
        if rest[1:]:
            if view not in self.views:
                raise InputError(f"Unknown view '{view}'. {suggest(view, self.views)}")
            _switch(self.views[view], AUGMENTER_REGISTRY, key, rest[1:], value)
            return
        try:
            items = as_list(value)
        except ValueError as error:
            raise InputError(f"{key} must be a list of augmenters, not {value!r}.") from error
        chain: Switchboard = {}
        for item in items:
            options = {name.upper(): each for name, each in item.items()} if isinstance(item, dict) else {}
            name = str(options.pop("NAME", item))
            if fold(name) == "normalize":
                continue  # Dassl lists it; here the network always does it
            choice = Choice(AUGMENTER_REGISTRY.get(name))
            if chain.setdefault(choice.entry.name, choice) is not choice:
                raise InputError(f"{key} lists {name} twice. Keep one.")
            for option, each in options.items():
                choice.set(key, option, each)
        self.views[view] = chain

    def _settle_exclusive(self, given: set[str]) -> None:
        for group in schema.EXCLUSIVE_KEYS:
            if given.isdisjoint(group):
                continue
            for key in set(group) - given:
                self.values[key] = schema.KEYS[key].default
            chosen = [key for key in group if self.values[key] != schema.KEYS[key].default]
            if len(chosen) > 1:
                raise InputError(f"{' and '.join(chosen)} exclude each other. Keep one.")


def slot_named_by(key: str) -> str | None:
    """The slot whose component this key chooses, if it chooses one."""
    slot = key.upper().removesuffix(".NAME")
    return slot if slot in schema.SLOTS else None


def spelled_out(layer: Layer) -> Iterator[tuple[str, Any]]:
    """Replaces aliases, and opens `{A: b}` given as text on the command line."""
    by_name: dict[str, list[Any]] = {}
    for key, value in layer.settings:
        # Flattening took these for sections, but their keys are the user's names, dots and all.
        if whole := next((each for each in schema.PAIRS_KEYS if _below(each, key)), None):
            by_name.setdefault(whole, []).append([key[len(whole) + 1 :], value])
        elif key.upper() in schema.PAIRS_KEYS:
            yield key, value
        else:
            is_tree = isinstance(value, str) and value.startswith("{") and key.upper() not in schema.KEYS
            yield from flatten(
                parse_yaml(value, key) if is_tree else value, SAME_MEANING.get(key.upper(), key)
            )
    yield from by_name.items()


def _below(prefix: str, key: str) -> list[str]:
    return key[len(prefix) + 1 :].split(".") if key.upper().startswith(f"{prefix}.") else []


def _switch(board: Switchboard, registry: Registry, key: str, rest: list[str], value: Any) -> None:
    entry = registry.get(rest[0])
    choice = board.get(entry.name) or Choice(entry)
    if rest[1:]:
        choice.set(key, ".".join(rest[1:]), value)
    is_on = bool(rest[1:]) or value == {} or read_value(key, value, bool)
    board[entry.name] = choice if is_on else None
