"""Backbones, norms and heads, and the network that joins them."""

from dassl_ssdg.modeling import attention_fusion, backbones, heads, modulated_head, norms, tuning

__all__ = ["attention_fusion", "backbones", "heads", "modulated_head", "norms", "tuning"]
