"""Style engines and style banks. Importing this package registers the engines."""

from dassl_ssdg.augmenters.style import compact, fourier, vgg
from dassl_ssdg.augmenters.style.banks import BUNDLED_BANKS, load_bank
from dassl_ssdg.augmenters.style.engine import StyleEngine

__all__ = ["BUNDLED_BANKS", "StyleEngine", "compact", "fourier", "load_bank", "vgg"]
