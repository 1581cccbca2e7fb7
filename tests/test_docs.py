"""The commands and the code that the manual shows, run on a tiny protocol."""

import re
import runpy
import shlex
from pathlib import Path

import pandas
import pytest
import yaml
from toy import Toy, write_image

from dassl_ssdg.cli import main
from dassl_ssdg.config import ConfigSources
from dassl_ssdg.studies import plan, requests

CHECKOUT = Path(__file__).parents[1]
TINY = "MODEL.BACKBONE small_cnn INPUT.SIZE 16 TRAIN.MAX_STEPS 2 DATALOADER.TRAIN_X.BATCH_SIZE 8"
TINY += " MODEL.BACKBONE.WIDTH 4 TEST.PSEUDO_LABELS off TEST.BOOTSTRAP 20"
TARGETS = {"demo": "stitch", "ham64": "rosendahl"} | dict.fromkeys(
    ["pacs", "pacs64", "multimatch_table2"], "photo"
)
PAGES = ["../README.md", *sorted(path.name for path in CHECKOUT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    """Workers take seconds to start, and have tests of their own."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").replace("--jobs 2", "--jobs 1").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("dassl-ssdg ")]


def run_commands(page, shortening=(), one_target=False):
    for words in commands(page):
        trains = "--dataset-config-file" in words or "--study" in words
        more = [*list(shortening) * (words[0] == "ablate"), *TINY.split() * trains]
        if one_target and words[0] == "ablate" and "--target-domains" not in words:
            more = [
                *(word for name in TARGETS if name in words for word in ("--target-domains", TARGETS[name])),
                *more,
            ]
        assert main(words + more) == 0, shlex.join(words)


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    """PACS, ISIC 2019 and HAM10000 in miniature, with enough images for their label budgets."""
    root = Toy(tmp_path_factory.mktemp("benchmarks"), 13).root
    for portion, numbers in {"Training": range(160), "Test": range(160, 176)}.items():
        lines = ["image,MEL,NV,BCC,AK,BKL,DF,VASC,SCC,UNK"]
        for number in numbers:
            write_image(root / f"isic2019/ISIC_2019_{portion}_Input/{number}.jpg", number)
            lines.append(",".join([str(number), *(str(int(each == number % 8)) for each in range(9))]))
        (root / f"isic2019/ISIC_2019_{portion}_GroundTruth.csv").write_text("\n".join(lines))
    lesions = "".join(f"{number},L{number}\n" for number in range(160))
    (root / "isic2019/ISIC_2019_Training_Metadata.csv").write_text(f"image,lesion_id\n{lesions}")
    lines = ["lesion_id,image_id,dx,dataset"]
    for number in range(160):
        write_image(root / f"ham10000/HAM10000_images_part_1/{number}.jpg", number)
        clinic = ["rosendahl", "vidir_modern", "vidir_molemax", "vienna_dias"][number // 40]
        lines.append(f"L{number},{number},{['mel', 'nv'][number % 2]},{clinic}")
    (root / "ham10000/HAM10000_metadata.csv").write_text("\n".join(lines))
    return root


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
    write_image(Path("fifth/a.png"), 101)
    Path("fifth_clinic.csv").write_text("path,label\nfifth/a.png,malign")
    Path("clinics.yaml").write_text(blocks("own-data.md", "yaml")[0])
    run_commands("own-data.md", ["--seeds", "1", "--no-figures"])
    assert len(list(Path("study/runs").glob("*/result.json"))) == 2 * 4
    assert Path("fifth/page.html").exists() and Path("next.csv").exists()
    assert len(Path("predictions.csv").read_text().splitlines()) == 2 and Path("model.onnx").exists()


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != "own-data.md"])
def test_the_commands_of_a_page_in_their_order(page, benchmarks, forgetting_plugins):
    Path("DATA").symlink_to(benchmarks)
    examples = (CHECKOUT / f"examples/{name}.py" for name in ("margin_filter", "self_training"))
    Path("mine.py").write_text("".join(path.read_text() for path in examples))
    run_commands(page, ["--seeds", "1", "--no-figures"], one_target=True)
    assert list(Path().rglob("result.json"))


def test_the_python_interface():
    write_image(Path("new_images/a.png"), 0)
    tiny = dict(zip(TINY.split()[::2], TINY.split()[1::2]))
    code = blocks("plugins.md", "python")[-1].replace('{"SEED": 2,', f'{{**{tiny}, "SEED": 2,')
    names = {}
    exec(code.replace('dataset="demo"', f'dataset="demo", overrides={tiny}, figures=False'), names)
    assert len(names["predictions"]) == 1 and set(names["runs"]["row"]) == {"Supervised", "FixMatch"}


def test_the_readme_shows_multimatch_as_it_is():
    shown, recipe = blocks("../README.md", "yaml")[0], CHECKOUT / "configs/trainers/multimatch.yaml"
    assert yaml.safe_load(shown) == yaml.safe_load(recipe.read_text())


def test_the_study_file():
    Path("study.yaml").write_text(blocks("ablations.md", "yaml")[0])
    assert (
        len(plan.make_plan(*requests.from_file("study.yaml", ConfigSources()), Path()).runs) == 4 * 2 * 2 * 3
    )


def test_the_ported_trainer(toy, forgetting_plugins):
    Path("ported.py").write_text(blocks("porting.md", "python")[0])
    assert (
        main(["train", *toy.flags("run", "MyEntMin"), "--plugin", "ported.py", "TRAINER.WEIGHT", "0.01"]) == 0
    )
    assert main(["train", *toy.flags("split", "MyEntMin"), "MODEL.HEAD", "multi_task"]) == 2


def test_every_link_leads_somewhere():
    for page in [CHECKOUT / "README.md", CHECKOUT / "datasets/README.md", *CHECKOUT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_measured_tables_are_those_of_the_data_file():
    with_tables = runpy.run_path(str(CHECKOUT / "tools/results.py"))["with_tables"]
    pages = [(CHECKOUT / "docs" / page).read_text("utf-8") for page in PAGES]
    assert [with_tables(text) for text in pages] == pages, "run `python tools/results.py`"
    shown = set(re.findall(r"<!-- results: ([^>]+) -->", "".join(pages)))
    assert shown == set(pandas.read_csv(CHECKOUT / "docs/results.csv").table)
