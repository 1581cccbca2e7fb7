"""Dataset readers. Each is a function from `root` and its options to a `Dataset`."""

from dassl_ssdg.data.readers import demo, isic, pacs

__all__ = ["demo", "isic", "pacs"]
