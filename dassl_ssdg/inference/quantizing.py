"""An ONNX model in 8-bit integers, checked against the float one on the run's validation images."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime import quantization

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.sampler import ImageSet
from dassl_ssdg.engine.run_data import RunData

RANGE_IMAGES = 128  # training images, from which the range of each layer's output is taken
CHECKED_IMAGES = 2000
BATCH = 8
CONVOLUTIONAL = ["Conv", "Add", "Relu", "Clip", "MaxPool"]


@dataclass(frozen=True)
class Comparison:
    """In percent, on `count` validation images."""

    count: int
    float_accuracy: float
    int8_accuracy: float
    agreement: float

    def __str__(self) -> str:
        return (
            f"On {self.count:,} validation images its accuracy is {self.int8_accuracy:.1f}%, and the float "
            f"model's {self.float_accuracy:.1f}%; they agree on {self.agreement:.1f}%."
        )


class Batches(quantization.CalibrationDataReader):
    def __init__(self, images: ImageSet) -> None:
        self.batches = (batch for batch, _ in _spread(images, RANGE_IMAGES))

    def get_next(self) -> Any:
        return next(self.batches, None)


def quantized(graph: onnx.ModelProto, data: RunData, tolerance: float) -> tuple[onnx.ModelProto, Comparison]:
    """Refuses a model that loses over `tolerance` points of accuracy."""
    if not len(data.val):
        raise InputError("An int8 model is checked on validation images, and this run has none.")
    # Weights have 7 bits, since sums of full ones overflow on a CPU without VNNI.
    common = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    kinds = [node.op_type for node in graph.graph.node]
    logging.disable(logging.WARNING)  # the library gives advice on the root logger
    try:
        with tempfile.TemporaryDirectory() as scratch:
            before, after = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
            onnx.save(graph, before)
            if kinds.count("Conv") > kinds.count("MatMul"):
                options = {
                    "activation_type": quantization.QuantType.QUInt8,
                    "op_types_to_quantize": CONVOLUTIONAL,
                }
                quantization.quantize_static(before, after, Batches(data.pool), **common, **options)
            else:  # a few tokens of a transformer are far larger than the rest, so no fixed range fits
                quantization.quantize_dynamic(before, after, ["MatMul"], **common)
            small = onnx.load(after)
    finally:
        logging.disable(logging.NOTSET)
    comparison = _compare(graph, small, data.val)
    if comparison.float_accuracy - comparison.int8_accuracy > tolerance:
        raise InputError(
            f"The int8 model was not written. {comparison} Export without --int8, or raise --tolerance."
        )
    return small, comparison


def _compare(graph: onnx.ModelProto, small: onnx.ModelProto, images: ImageSet) -> Comparison:
    sessions = [
        onnxruntime.InferenceSession(each.SerializeToString(), providers=["CPUExecutionProvider"])
        for each in (graph, small)
    ]
    labels, floats, integers = np.concatenate(
        [
            [truths, *(session.run(None, batch)[0].argmax(1) for session in sessions)]
            for batch, truths in _spread(images, CHECKED_IMAGES)
        ],
        axis=1,
    )
    shares = ((floats == labels).mean(), (integers == labels).mean(), (floats == integers).mean())
    return Comparison(len(labels), *(100 * float(each) for each in shares))


def _spread(images: ImageSet, count: int) -> Iterator[tuple[dict[str, np.ndarray], np.ndarray]]:
    """Evenly spaced images as the model's input, with their labels."""
    for positions in torch.linspace(0, len(images) - 1, min(count, len(images))).round().long().split(BATCH):
        yield (
            {"images": images.images.take(positions).contiguous().cpu().numpy()},
            images.labels[positions].numpy(),
        )
