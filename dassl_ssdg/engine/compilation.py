"""Whether a run compiles its passes. It follows from the config, so that a resumed run rounds the same."""

import math

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.norms import GroupedLayer
from dassl_ssdg.runtime.compiling import can_compile

WORTHWHILE_PIXELS = 3000 * 48 * 224 * 224  # of labelled images in a run


def should_compile(data: RunData, network: Network) -> bool:
    cfg, wanted = data.cfg, data.cfg.TRAIN.COMPILE
    if wanted == "never" or network.executor.graphs is None:
        return False
    if wanted == "always":
        if not can_compile(data.device):
            raise InputError(
                "Compiling needs an Ampere or later GPU, Triton and a C compiler. Set TRAIN.COMPILE auto."
            )
        return True
    images = data.total_steps * cfg.OPTIM.ACCUMULATE * cfg.DATALOADER.TRAIN_X.BATCH_SIZE
    # Another kind of BatchNorm would be compiled anew for each size of its groups.
    has_plain_norms = all(each.is_plain for each in network.modules() if isinstance(each, GroupedLayer))
    is_long = images * math.prod(cfg.INPUT.SIZE) >= WORTHWHILE_PIXELS
    return is_long and has_plain_norms and can_compile(data.device)
