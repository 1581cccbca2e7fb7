"""A picture of what a config trains on."""

from pathlib import Path

import torch
from PIL import Image, ImageDraw

from dassl_ssdg.config import Config
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import output_path
from dassl_ssdg.core.part import begin_step, named_parts
from dassl_ssdg.engine.assembly import build_trainer
from dassl_ssdg.engine.run_data import RunData

CELL, CAPTION_WIDTH, GAP = 96, 150, 2


def write_preview(cfg: Config, path: Path, columns: int = 9) -> None:
    """A row of unlabelled images, and below it a row for each view that the run reads."""
    from torchvision.transforms.v2.functional import to_pil_image
    from torchvision.utils import make_grid

    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"The preview {path} must end in .png or .jpg.")
    data = RunData(cfg)
    trainer = build_trainer(data, initial_weights=False).to(data.device)
    begin_step(dict(named_parts(trainer)), cfg.SEED, 0, 0.0)
    sample = data.pool.sample(data.samplers[1].positions(0))
    rows = {"as stored": sample.pixels}
    for name, styled in trainer.views_read().items():
        copies = trainer.views(sample, name, styled).pixels.split(len(sample.pixels))
        styles = ["original", *cfg.TRAINER.STYLED_DOMAINS.BANKS]
        rows |= {
            f"{name}, {Path(style).name}" if styled else name: copy for style, copy in zip(styles, copies)
        }
    shown = torch.linspace(0, len(sample.pixels) - 1, min(columns, len(sample.pixels))).round().long()
    cells = torch.cat(
        [torch.nn.functional.interpolate(row.cpu()[shown], CELL, mode="area") for row in rows.values()]
    )
    grid = to_pil_image(make_grid(cells, len(shown), GAP, pad_value=1))
    picture = Image.new("RGB", (CAPTION_WIDTH + grid.width, grid.height), "white")
    picture.paste(grid, (CAPTION_WIDTH, 0))
    for number, caption in enumerate(rows):
        ImageDraw.Draw(picture).text(
            (8, (number + 0.5) * (CELL + GAP)), caption, "black", anchor="lm", font_size=16
        )
    with output_path(path) as scratch:
        picture.save(scratch, Image.registered_extensions()[path.suffix.lower()])
