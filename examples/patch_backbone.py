from torch import nn

from dassl_ssdg.extend import BACKBONE_REGISTRY, Backbone, Count


@BACKBONE_REGISTRY.register("patches")
class Patches(Backbone):
    """One layer over patches of 8 pixels."""

    def __init__(self, width: Count = 64):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, width, 8, 4), nn.BatchNorm2d(width), nn.ReLU())
        self.feature_dim = width

    def feature_map(self, images):
        return self.layers(images)
