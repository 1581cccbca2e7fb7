"""Dataset readers. Each is a function from `root` and its options to a `Dataset`."""

from dassl_ssdg.data.readers import benchmarks, demo, folder, ham10000, isic, manifest, pacs

__all__ = ["benchmarks", "demo", "folder", "ham10000", "isic", "manifest", "pacs"]
