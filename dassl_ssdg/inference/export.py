"""One ONNX file that holds the normalisation, the tasks, their fusion and the class names."""

import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from dassl_ssdg.core.errors import InputError, import_extra
from dassl_ssdg.core.files import check_output, output_path
from dassl_ssdg.core.formats import ONNX_VERSION
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.inference.deployed import Deployed
from dassl_ssdg.modeling.calibration import scaled
from dassl_ssdg.modeling.model_file import Model

if TYPE_CHECKING:
    import onnx

MARK = b'"resampling": "bilinear"'
TOLERANCE = 1e-3
CHECKED_BATCHES = (1, 5)


def export_onnx(model: Model, path: Path, int8_data: RunData | None = None, tolerance: float = 0.5) -> str:
    """Writes the file only if ONNX Runtime agrees with the trained network. Returns how well it does.

    With the run's data, the file is in int8, and may lose `tolerance` points of validation accuracy.
    """
    onnxruntime, _ = (import_extra(name, "onnx", "Exporting") for name in ("onnxruntime", "onnxscript"))
    check_output(path, MARK)
    deployed, geometry = Deployed(model, compact=int8_data is None), asdict(model.geometry)
    if model.bit_depth == 16:
        del geometry["bit_depth"]
    random = torch.Generator().manual_seed(0)
    example, *batches = (
        torch.rand(size, 3, *model.cfg.INPUT.SIZE, generator=random) for size in (2, *CHECKED_BATCHES)
    )
    graph = _trace(deployed, example)
    preprocessing = geometry | {"channels": "RGB", "range": [0, 1], "resampling": "bilinear"}
    metadata = {"format": str(ONNX_VERSION), "classes": json.dumps(model.classes), "fusion": deployed.fusion}
    if thresholds := model.calibration.thresholds.get(deployed.fusion):
        metadata |= {"thresholds": json.dumps(thresholds), "specificity": str(model.calibration.specificity)}
    for key, value in (metadata | {"preprocessing": json.dumps(preprocessing)}).items():
        graph.metadata_props.add(key=key, value=value)
    content = graph.SerializeToString()

    session, gap = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"]), 0.0
    for images in batches:
        with torch.no_grad():
            expected = scaled(
                model.network.probabilities(images)[deployed.fusion], deployed.temperature
            ).numpy()
        found = float(abs(session.run(None, {"images": images.numpy()})[0] - expected).max())
        if not found <= TOLERANCE:
            raise InputError(f"The ONNX model's probabilities are off by {found:.2g}, so it was not written.")
        gap = max(gap, found)
    verdict = f"Its probabilities are within {gap:.1g} of PyTorch's."
    if int8_data:
        from dassl_ssdg.inference.quantizing import quantized

        graph, comparison = quantized(graph, int8_data, tolerance)
        content, verdict = graph.SerializeToString(), str(comparison)
    with output_path(path, MARK) as scratch:
        scratch.write_bytes(content)
    return verdict


def _trace(deployed: Deployed, example: torch.Tensor) -> "onnx.ModelProto":
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # its warnings are about operators that no model here uses
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                deployed,
                (example,),
                input_names=["images"],
                output_names=["probabilities"],
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, which hold local paths
    return graph
