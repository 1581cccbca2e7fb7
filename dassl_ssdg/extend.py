"""All that a plug-in needs, from one import."""

from dassl_ssdg.augmenters.base import Augmenter, FeatureAugmenter
from dassl_ssdg.augmenters.style import StyleEngine
from dassl_ssdg.augmenters.views import Views
from dassl_ssdg.contracts import check_part
from dassl_ssdg.data.batch import Batch
from dassl_ssdg.data.records import NO_LABEL, Dataset, Record
from dassl_ssdg.losses.base import Evidence, Loss
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.heads import Head
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.norms import Norm
from dassl_ssdg.options import Count, Fraction, NonNegative, Positive
from dassl_ssdg.pseudo_labeling.candidates import Candidates
from dassl_ssdg.pseudo_labeling.filters import Filter
from dassl_ssdg.pseudo_labeling.labelers import PseudoLabeler
from dassl_ssdg.registry import (
    AUGMENTER_REGISTRY,
    BACKBONE_REGISTRY,
    DATASET_REGISTRY,
    FEATURE_AUGMENTER_REGISTRY,
    FILTER_REGISTRY,
    HEAD_REGISTRY,
    LOSS_REGISTRY,
    NORM_REGISTRY,
    PSEUDO_LABELER_REGISTRY,
    STYLE_ENGINE_REGISTRY,
    TRAINER_REGISTRY,
)
from dassl_ssdg.trainers.base import Trainer
from dassl_ssdg.trainers.composed import ComposedTrainer, register_recipe

__all__ = [
    "AUGMENTER_REGISTRY",
    "BACKBONE_REGISTRY",
    "DATASET_REGISTRY",
    "FEATURE_AUGMENTER_REGISTRY",
    "FILTER_REGISTRY",
    "HEAD_REGISTRY",
    "LOSS_REGISTRY",
    "NORM_REGISTRY",
    "NO_LABEL",
    "PSEUDO_LABELER_REGISTRY",
    "STYLE_ENGINE_REGISTRY",
    "TRAINER_REGISTRY",
    "Augmenter",
    "Backbone",
    "Batch",
    "Candidates",
    "ComposedTrainer",
    "Count",
    "Dataset",
    "Evidence",
    "FeatureAugmenter",
    "Filter",
    "Fraction",
    "Head",
    "Loss",
    "Network",
    "NonNegative",
    "Norm",
    "Positive",
    "PseudoLabeler",
    "Record",
    "StyleEngine",
    "Trainer",
    "Views",
    "check_part",
    "register_recipe",
]
