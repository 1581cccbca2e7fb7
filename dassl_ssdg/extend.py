"""All that a plug-in needs, from one import."""

from dassl_ssdg.augmenters.base import Augmenter, FeatureAugmenter
from dassl_ssdg.augmenters.style import StyleEngine
from dassl_ssdg.augmenters.views import Views
from dassl_ssdg.core.capabilities import BACKBONE_GRADIENTS, LOCAL_TASKS, SEVERAL_DOMAINS, Capability
from dassl_ssdg.core.options import Count, Fraction, Location, NonNegative, Positive
from dassl_ssdg.core.part import LabeledSet, Part, SharedState
from dassl_ssdg.core.registry import (
    ALIGNER_REGISTRY,
    AUGMENTER_REGISTRY,
    BACKBONE_REGISTRY,
    CRITERION_REGISTRY,
    DATASET_REGISTRY,
    FEATURE_AUGMENTER_REGISTRY,
    FILTER_REGISTRY,
    HEAD_REGISTRY,
    INSERT_REGISTRY,
    LOGGER_REGISTRY,
    LOSS_REGISTRY,
    NORM_REGISTRY,
    PSEUDO_LABELER_REGISTRY,
    SAMPLER_REGISTRY,
    STYLE_ENGINE_REGISTRY,
    TRAINER_REGISTRY,
    TUNING_REGISTRY,
    UPDATE_RULE_REGISTRY,
)
from dassl_ssdg.data.batch import Batch, Sample
from dassl_ssdg.data.records import NO_LABEL, Dataset, Record
from dassl_ssdg.data.sampler import Sampler
from dassl_ssdg.engine.contracts import check_part
from dassl_ssdg.engine.loggers import Logger
from dassl_ssdg.losses.base import Evidence, Loss, Supervision
from dassl_ssdg.losses.criteria import Criterion
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.heads import Head
from dassl_ssdg.modeling.inserts import Insert
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.norms import Norm
from dassl_ssdg.modeling.outputs import Features, Prediction
from dassl_ssdg.modeling.tuning import Tuning
from dassl_ssdg.modeling.views import FeatureView, StageView, Tasks, View
from dassl_ssdg.pseudo_labeling.aligners import Aligner
from dassl_ssdg.pseudo_labeling.candidates import Candidates, PseudoLabels
from dassl_ssdg.pseudo_labeling.filters import Filter
from dassl_ssdg.pseudo_labeling.labelers import PseudoLabeler
from dassl_ssdg.trainers.base import Trainer, UpdateRule
from dassl_ssdg.trainers.composed import ComposedTrainer, register_recipe

__all__ = [
    "ALIGNER_REGISTRY",
    "AUGMENTER_REGISTRY",
    "BACKBONE_GRADIENTS",
    "BACKBONE_REGISTRY",
    "CRITERION_REGISTRY",
    "DATASET_REGISTRY",
    "FEATURE_AUGMENTER_REGISTRY",
    "FILTER_REGISTRY",
    "HEAD_REGISTRY",
    "INSERT_REGISTRY",
    "LOCAL_TASKS",
    "LOGGER_REGISTRY",
    "LOSS_REGISTRY",
    "NORM_REGISTRY",
    "NO_LABEL",
    "PSEUDO_LABELER_REGISTRY",
    "SAMPLER_REGISTRY",
    "SEVERAL_DOMAINS",
    "STYLE_ENGINE_REGISTRY",
    "TRAINER_REGISTRY",
    "TUNING_REGISTRY",
    "UPDATE_RULE_REGISTRY",
    "Aligner",
    "Augmenter",
    "Backbone",
    "Batch",
    "Candidates",
    "Capability",
    "ComposedTrainer",
    "Count",
    "Criterion",
    "Dataset",
    "Evidence",
    "FeatureAugmenter",
    "FeatureView",
    "Features",
    "Filter",
    "Fraction",
    "Head",
    "Insert",
    "LabeledSet",
    "Location",
    "Logger",
    "Loss",
    "Network",
    "NonNegative",
    "Norm",
    "Part",
    "Positive",
    "Prediction",
    "PseudoLabeler",
    "PseudoLabels",
    "Record",
    "Sample",
    "Sampler",
    "SharedState",
    "StageView",
    "StyleEngine",
    "Supervision",
    "Tasks",
    "Trainer",
    "Tuning",
    "UpdateRule",
    "View",
    "Views",
    "check_part",
    "register_recipe",
]
