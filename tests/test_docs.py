"""The commands and the code that the manual shows, run on a tiny protocol."""

import re
import shlex
from pathlib import Path

import pytest
from toy import write_image

from dassl_ssdg.cli import main
from dassl_ssdg.config import ConfigSources
from dassl_ssdg.registry import TRAINER_REGISTRY
from dassl_ssdg.studies import plan, requests

CHECKOUT = Path(__file__).parents[1]
TINY = "MODEL.BACKBONE small_cnn INPUT.SIZE 16 TRAIN.MAX_STEPS 2 DATALOADER.TRAIN_X.BATCH_SIZE 8"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text("utf-8"), re.DOTALL)


def run_commands(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        _, *words = shlex.split(line)
        assert main(words + TINY.split() * ("--dataset-config-file" in words)) == 0, line


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_tutorial_on_own_data():
    lines = ["path,label,clinic,patient,sex"]
    for number in range(96):
        clinic = ["north", "south", "east", "west"][number // 24]
        write_image(Path(f"clinics/{clinic}/{number}.jpg"), number)
        label = ["benign", "malign", ""][number % 3]
        lines.append(f"{clinic}/{number}.jpg,{label},{clinic},P{number // 2},{'fm'[number % 2]}")
    write_image(Path("new_images/a.png"), 100)
    Path("clinics/images.csv").write_text("\n".join(lines))
    Path("clinics.yaml").write_text(blocks("own-data.md", "yaml")[0])
    run_commands("own-data.md")
    assert len(list(Path("study/runs").glob("*/result.json"))) == 2 * 4 * 3
    assert len(Path("predictions.csv").read_text().splitlines()) == 2 and Path("model.onnx").exists()


def test_the_combination():
    run_commands("combining.md")
    assert list(Path("output").glob("demo-fixmatch-*/result.json"))


def test_the_study_file():
    Path("study.yaml").write_text(blocks("ablations.md", "yaml")[0])
    assert (
        len(plan.make_plan(requests.from_file("study.yaml", ConfigSources()), Path()).runs) == 4 * 2 * 2 * 3
    )


def test_the_ported_trainer(toy, monkeypatch):
    monkeypatch.setattr(TRAINER_REGISTRY, "_entries", dict(TRAINER_REGISTRY._entries))
    Path("ported.py").write_text(blocks("porting.md", "python")[0])
    assert (
        main(["train", *toy.flags("run", "MyEntMin"), "--plugin", "ported.py", "TRAINER.WEIGHT", "0.01"]) == 0
    )
    assert main(["train", *toy.flags("split", "MyEntMin"), "MODEL.HEAD", "multi_task"]) == 2


def test_every_link_leads_somewhere():
    for page in [CHECKOUT / "README.md", CHECKOUT / "datasets/README.md", *CHECKOUT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
