"""The reference of parts and keys, read from the registries and the schema."""

from typing import Any

from dassl_ssdg.config import schema
from dassl_ssdg.core.options import Option, describe
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY


def reference() -> str:
    places = {f"{key}.NAME": slot.registry for key, slot in schema.SLOTS.items()}
    places |= {f"{key}.<name>": registry for key, registry in schema.SWITCHES.items()}
    places[f"{schema.VIEWS}.<view>.<name>"] = AUGMENTER_REGISTRY
    lines = ["# Parts and keys", "", "This page is the output of `dassl-ssdg components`."]
    for key, registry in places.items():
        lines += ["", f"## {registry.kind.capitalize()}: `{key}`", ""]
        for entry in registry:
            lines.append(f"- **{entry.name}**: {entry.summary}")
            lines += [
                f"  {_line(name.upper(), option)}"
                for name, option in entry.options.items()
                if not entry.recipe
            ]
        if recipes := [entry for entry in registry if entry.recipe]:
            lines += ["", "Every recipe takes these options, and may set them:", ""]
            lines += [_line(name.upper(), option) for name, option in recipes[0].options.items()]
    lines += ["", "## Other keys", "", *(_line(key, option) for key, option in schema.KEYS.items())]
    return "\n".join(lines) + "\n"


def _line(name: str, option: Option) -> str:
    return f"- `{name}` = `{_spell(option.default)}`: {describe(option.kind)}. {option.summary}".rstrip()


def _spell(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spell, value))}]"
    return "none" if value is None else str(value) or '""'
