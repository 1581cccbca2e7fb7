"""Backbones, norms, inserts and heads, and the network that joins them."""

from dassl_ssdg.modeling import (
    backbones,
    experts,
    heads,
    image_text,
    lora,
    modulated_head,
    norms,
    style_inserts,
    text_head,
    tuning,
)

__all__ = [
    "backbones",
    "experts",
    "heads",
    "image_text",
    "lora",
    "modulated_head",
    "norms",
    "style_inserts",
    "text_head",
    "tuning",
]
