import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from forked import Command
from toy import same, weights, write_image

import dassl_ssdg
from dassl_ssdg import extend
from dassl_ssdg.cli import main
from dassl_ssdg.core import registry
from dassl_ssdg.core.errors import InputError

CHECKOUT = Path(__file__).parents[1]
EXAMPLES = sorted((CHECKOUT / "examples").glob("*.py"))
REGISTRIES = [each for each in vars(registry).values() if isinstance(each, registry.Registry)]
BUILT_IN = [
    (each, entry.name)
    for each in REGISTRIES
    for entry in each
    if each.kind != "logger" and entry.name != "ZeroShot" and (each.kind != "dataset" or entry.name == "demo")
]
pytestmark = pytest.mark.usefixtures("forgetting_plugins")


@pytest.mark.parametrize(("kind", "name"), BUILT_IN, ids=[f"{kind.kind}-{name}" for kind, name in BUILT_IN])
def test_every_built_in_part_keeps_its_contract(toy, kind, name, random_vgg, miniatures):
    clip = {"MODEL.BACKBONE": {"NAME": "clip_b32", "PRETRAINED": False}} if name in ("text", "lora") else {}
    small = {"NAME": "PACS", "ROOT": toy.root, "TARGET_DOMAINS": "sketch", "LABELS_PER_CLASS": 1}
    data = {} if kind.kind == "dataset" else {"DATASET": small, "INPUT.SIZE": 16}
    narrow = {} if clip or kind.kind == "backbone" else {"MODEL.BACKBONE.WIDTH": 4}
    assert extend.check_part(kind, name, data | clip | narrow) is None


def test_the_examples_are_shown_in_the_docs_and_keep_their_contracts(tmp_path):
    page = (CHECKOUT / "docs/plugins.md").read_text("utf-8")
    assert all(path.read_text() in page for path in EXAMPLES)
    dassl_ssdg.make_config("FixMatch", "demo", plugins=EXAMPLES)
    for number in range(60):
        write_image(tmp_path / f"{'ab'[number % 2]}_{number}_{['x', 'y', ''][number % 3]}.png", number)
    extend.check_part(extend.DATASET_REGISTRY, "named_files", {"DATASET.ROOT": tmp_path})
    for kind, name in [
        ("FILTER", "margin"),
        ("TRAINER", "Mixup"),
        ("TRAINER", "SelfTraining"),
        ("HEAD", "cosine"),
        ("LOSS", "center"),
        ("BACKBONE", "patches"),
    ]:
        extend.check_part(getattr(extend, f"{kind}_REGISTRY"), name)


BROKEN_FILTERS = {
    "shape": "return confidence[0]",
    r"in \[0, 1\]": "return confidence + 1",
    "input as it is": "return candidates.probabilities.mul_(0.5).amax(2)",
    "one seed must agree": "return confidence * __import__('random').random()",
    "state in buffers": "self.calls = getattr(self, 'calls', 0) + 1; return confidence / self.calls",
    "only while self.training": "self.seen += 1; return confidence",
}


@pytest.mark.parametrize("promise", BROKEN_FILTERS)
def test_a_broken_contract_is_named_with_its_file(promise, tmp_path):
    (tmp_path / "mine.py").write_text(f"""
import torch
from dassl_ssdg.extend import *

@FILTER_REGISTRY.register()
class Mine(Filter):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, candidates):
        confidence = candidates.probabilities.amax(2)
        {BROKEN_FILTERS[promise]}
""")
    dassl_ssdg.make_config("FixMatch", "demo", plugins=[tmp_path / "mine.py"])
    with pytest.raises(InputError, match=rf"Mine in .*mine\.py breaks its contract: .*{promise}"):
        extend.check_part(extend.FILTER_REGISTRY, "mine")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", 'mine.py", line 2, in <module>'),
        ("HEAD_REGISTRY.register('Linear')(object)", "'Linear' is registered twice"),
        ("FILTER_REGISTRY.register('mine')(lambda: 5)", "it must make a Filter"),
    ],
)
def test_a_bad_plugin_is_refused_with_its_file(toy, tmp_path, capsys, code, message):
    (tmp_path / "mine.py").write_text(f"from dassl_ssdg.extend import *\n{code}\n")
    flags = ["--plugin", str(tmp_path / "mine.py"), "TRAINER.FILTERS.mine", "on"]
    assert main(["train", *toy.flags(tmp_path / "run"), *flags]) == 2
    error = capsys.readouterr().err
    assert message in error and "mine.py" in error and not (tmp_path / "run").exists()


def test_a_filter_and_a_recipe_from_one_file_get_their_rows_in_workers(toy, tmp_path):
    recipe = (
        "\nfrom dassl_ssdg.extend import register_recipe\nregister_recipe(__file__.replace('.py', '.yaml'))\n"
    )
    (tmp_path / "mine.py").write_text((CHECKOUT / "examples/margin_filter.py").read_text() + recipe)
    (tmp_path / "mine.yaml").write_text(
        "_BASE_: fixmatch\nTRAINER: {NAME: MarginMatch, FILTERS: {margin: {GAP: 0.1}}}"
    )
    flags = [
        "--plugin",
        "mine.py",
        "--trainer",
        "MarginMatch",
        "--dataset-config-file",
        toy.file,
        "--output-dir",
        "out",
    ]
    Command("ablate", "--drop-each-part", "--jobs", 2, "--no-figures", *flags, cwd=tmp_path).output()
    rows = [row["row"] for row in csv.DictReader((tmp_path / "out/table.csv").read_text().splitlines())]
    assert rows == ["full", "without confidence filter", "without margin filter", "without all"]


def test_a_filter_and_a_trainer_class_from_one_file_get_their_rows_in_workers(toy, tmp_path):
    examples = (CHECKOUT / f"examples/{name}.py" for name in ("margin_filter", "self_training"))
    (tmp_path / "mine.py").write_text("".join(path.read_text() for path in examples))
    listed = Command("components", "--plugin", "mine.py", cwd=tmp_path).output()
    assert "**margin**" in listed and "**SelfTraining**" in listed
    flags = ["--plugin", "mine.py", *toy.flags("out", "SelfTraining"), "TRAINER.FILTERS.margin", "on"]
    Command("ablate", "--drop-each-part", "--jobs", 2, "--no-figures", *flags, cwd=tmp_path).output()
    rows = [row["row"] for row in csv.DictReader((tmp_path / "out/table.csv").read_text().splitlines())]
    assert rows == ["full", "without margin filter"]
    assert not same(*map(weights, (tmp_path / "out/runs").iterdir()))


def test_a_config_loads_its_plugins_but_a_model_file_never_does(toy, tmp_path):
    (tmp_path / "head.py").write_text((CHECKOUT / "examples/cosine_head.py").read_text())
    (tmp_path / "my.yaml").write_text("PLUGINS: [head.py]\nMODEL: {HEAD: {NAME: cosine, SCALE: 4}}")
    assert main(["train", *toy.flags(tmp_path / "run"), "--config-file", str(tmp_path / "my.yaml")]) == 0
    refused = Command("predict", "run", toy.images / "photo", "--output", "p.csv", cwd=tmp_path)
    assert refused.wait() == 2 and f"--plugin {tmp_path / 'head.py'}" in refused.stderr
    (tmp_path / "run/result.json").unlink()
    assert Command("train", "--resume", "run", cwd=tmp_path).wait() == 0
    assert json.loads((tmp_path / "run/result.json").read_text())["config"]["MODEL.HEAD.SCALE"] == 4


def test_an_installed_package_registers_through_its_entry_point(tmp_path):
    (tmp_path / "theirs.py").write_text((CHECKOUT / "examples/mixup_trainer.py").read_text())
    (tmp_path / "theirs-1.dist-info").mkdir()
    (tmp_path / "theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    (tmp_path / "theirs-1.dist-info/entry_points.txt").write_text(
        "[dassl_ssdg.core.plugins]\ntheirs = theirs\n"
    )
    command, variables = [sys.executable, "-m", "dassl_ssdg", "components"], {"PYTHONPATH": str(tmp_path)}
    assert b"**Mixup**" in subprocess.check_output(command, env=os.environ | variables)


def test_the_python_interface_leaves_global_state_alone(toy, tmp_path, capsys):
    state = torch.get_rng_state()
    with torch.no_grad():
        table = dassl_ssdg.run_study(
            tmp_path,
            "",
            toy.file,
            trainers=["Supervised", "FixMatch"],
            seeds=[1, 2],
            figures=False,
            quiet=True,
        )
        assert not torch.is_grad_enabled()
    assert table.groupby("row")["accuracy"].count().to_dict() == {"FixMatch": 2, "Supervised": 2}
    run = dassl_ssdg.load_run(tmp_path / table["folder"][0])
    predictions = run.predict(toy.images / "sketch")
    hits = predictions["prediction"] == [Path(path).parent.name for path in predictions["path"]]
    assert 100 * hits.mean() == pytest.approx(table["accuracy"][0])
    assert torch.equal(state, torch.get_rng_state()) and capsys.readouterr().out == ""
    with pytest.raises(dassl_ssdg.InputError, match="exactly one"):
        dassl_ssdg.run_study(tmp_path, "FixMatch", toy.file)


def test_dassls_keys_work_or_are_all_refused_with_their_counterparts(tmp_path):
    same = 'INPUT:\n  SIZE: (32, 32)\n  TRANSFORMS: ["random_flip", "normalize"]\n'
    same += "TRAINER:\n  FIXMATCH:\n    CONF_THRE: 0.8\n"
    (tmp_path / "a.yaml").write_text(same)
    assert (
        dassl_ssdg.make_config(
            "FixMatch", "demo", config_file=tmp_path / "a.yaml"
        ).TRAINER.FILTERS.confidence.THRESHOLD
        == 0.8
    )
    (tmp_path / "a.yaml").write_text(f"{same}DATALOADER:\n  NUM_WORKERS: 4\nOPTIM:\n  STAGED_LR: True\n")
    with pytest.raises(
        InputError, match=r"(?s)NUM_WORKERS: remove it.*STAGED_LR: set OPTIM.LR .* OPTIM.HEAD_LR"
    ):
        dassl_ssdg.make_config("FixMatch", "demo", config_file=tmp_path / "a.yaml")
