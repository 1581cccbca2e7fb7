"""One ONNX file that holds the normalisation, the tasks, their fusion and the class names."""

import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import check_output, output_path
from dassl_ssdg.core.formats import ONNX_VERSION
from dassl_ssdg.inference.deployed import Deployed
from dassl_ssdg.modeling.model_file import Model

if TYPE_CHECKING:
    import onnx

MARK = b'"resampling": "bilinear"'
TOLERANCE = 1e-3
CHECKED_BATCHES = (1, 5)


def export_onnx(model: Model, path: Path) -> float:
    """Writes the file only if ONNX Runtime agrees with the trained network. Returns their largest gap."""
    try:
        import onnxruntime
        import onnxscript  # noqa: F401 (torch's exporter needs it)
    except ImportError as error:
        raise InputError(f"Exporting needs {error.name}. Run: pip install 'dassl_ssdg[onnx]'") from error
    check_output(path, MARK)
    deployed, geometry = Deployed(model), asdict(model.geometry)
    if model.bit_depth == 16:
        del geometry["bit_depth"]
    random = torch.Generator().manual_seed(0)
    example, *batches = (
        torch.rand(size, 3, *model.cfg.INPUT.SIZE, generator=random) for size in (2, *CHECKED_BATCHES)
    )
    graph = _trace(deployed, example)
    preprocessing = geometry | {"channels": "RGB", "range": [0, 1], "resampling": "bilinear"}
    metadata = {"format": str(ONNX_VERSION), "classes": json.dumps(model.classes), "fusion": deployed.fusion}
    for key, value in (metadata | {"preprocessing": json.dumps(preprocessing)}).items():
        graph.metadata_props.add(key=key, value=value)
    content = graph.SerializeToString()

    session, gap = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"]), 0.0
    for images in batches:
        with torch.no_grad():
            expected = model.network.probabilities(images)[deployed.fusion].numpy()
        found = float(abs(session.run(None, {"images": images.numpy()})[0] - expected).max())
        if not found <= TOLERANCE:
            raise InputError(f"The ONNX model's probabilities are off by {found:.2g}, so it was not written.")
        gap = max(gap, found)
    with output_path(path, MARK) as scratch:
        scratch.write_bytes(content)
    return gap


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
