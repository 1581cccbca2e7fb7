import csv
import json
import re
import signal
import time
from pathlib import Path

import pytest
from forked import Command
from toy import contents

from dassl_ssdg.cli import main
from dassl_ssdg.config import ConfigSources
from dassl_ssdg.config.layers import BUNDLED
from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.studies import requests
from dassl_ssdg.studies.plan import _config, _heading

DOMAINS = {
    "PACS": "art_painting cartoon photo sketch",
    "OfficeHome": "art clipart product real_world",
    "miniDomainNet": "clipart painting real sketch",
    "ISIC2019": "test",
}
FRAGILE = """
import os, signal
from pathlib import Path
from dassl_ssdg.pseudo_labeling.filters import Filter
from dassl_ssdg.core.registry import FILTER_REGISTRY

@FILTER_REGISTRY.register("fragile")
class Fragile(Filter):
    def __init__(self, ending: str = "well"):
        super().__init__()
        self.ending = ending

    def forward(self, candidates):
        if self.ending == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        marker = Path(__file__).with_name("preempted")
        if self.ending == "preempted" and self.progress > 0.6 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGUSR2)
        assert self.ending != "broken", "it broke"
        return candidates.probabilities.amax(2)
"""


def words(toy, folder, text):
    return ["ablate", "--dataset-config-file", str(toy.file), "--output-dir", str(folder), *text.split()]


def ablate(toy, folder, text):
    return main(words(toy, folder, f"--no-figures {text}"))


def in_a_process(toy, folder, text):
    return Command(*words(toy, folder, f"--no-figures {text}"))


def table(folder):
    with (folder / "table.csv").open(encoding="utf-8") as file:
        return {(row["row"], row["source"]): row for row in csv.DictReader(file)}


def results(folder):
    return list(folder.glob("runs/*/result.json"))


def test_drop_each_part_writes_everything_and_a_second_call_trains_nothing(toy, tmp_path, monkeypatch):
    command = words(toy, tmp_path, "--drop-each-part --trainer MultiStyle-SSDG --seeds 1 2")
    assert main(command) == 0
    parts = ["attention_fusion head", "adain style engine", "multi_style pseudo-labeler", "entropy filter"]
    parts += [
        "prototype_conformity filter",
        "prototype_conformity loss",
        "semantic_alignment loss",
        "supervised_contrastive loss",
    ]
    rows = {name: row for (name, _), row in table(tmp_path).items()}
    assert list(rows) == ["full", *(f"without {part}" for part in parts), "without all"]
    for name, row in rows.items():
        assert [part for part in parts if row[part] == "0"] == [
            part for part in parts if name in (f"without {part}", "without all")
        ]
    assert len(results(tmp_path)) == 20
    figures = {path.stem for path in tmp_path.glob("figures/*/*.svg")}
    assert figures == {"differences", "confusions", "features"}  # one epoch makes no curve
    before = contents(tmp_path)
    monkeypatch.setattr(Loop, "__init__", None)
    assert main(command) == 0
    assert contents(tmp_path) == before


def test_a_table_of_many_unlike_trainers_has_no_column_for_each_part(toy, tmp_path, capsys):
    flags = ["--dataset-config-file", str(toy.file), "--output-dir", str(tmp_path), "--no-figures"]
    for trainers, has_ticks in (
        (["FixMatch"], True),
        (["MultiMatch", "MultiStyle-SSDG", "FreeMatch"], False),
    ):
        assert main(["ablate", "--trainers", "Supervised", *trainers, *flags]) == 0
        assert ("✓" in capsys.readouterr().out) == has_ticks


def test_dropping_a_part_may_leave_the_users_engine_idle(toy, tmp_path):
    assert ablate(toy, tmp_path, "--drop-each-part --trainer StyleMatch TRAINER.STYLE_ENGINE fourier") == 0


def test_fusions_and_studies_share_their_training(toy, tmp_path):
    assert (
        ablate(
            toy,
            tmp_path,
            "--trainer MultiMatch --sweep TEST.FUSION global avg avg_all max avg_logits TRAIN.MAX_STEPS 9",
        )
        == 0
    )
    (path,) = results(tmp_path)
    for fusion, scores in json.loads(path.read_text())["test"]["fusions"].items():
        assert (
            float(table(tmp_path)[f"TEST.FUSION {fusion}", "measured"]["sketch mean"]) == scores["accuracy"]
        )
    assert ablate(toy, tmp_path, "--trainers MultiMatch Supervised TRAIN.MAX_STEPS 9") == 0
    assert len(results(tmp_path)) == 2 and len(table(tmp_path)) == 7


def test_with_no_target_each_domain_is_the_target_in_turn(toy, tmp_path, capsys):
    assert ablate(toy, tmp_path / "out", "--trainers Supervised --dry-run DATASET.TARGET_DOMAINS []") == 0
    listed = capsys.readouterr().out
    assert "4 of 4 runs" in listed and "art_painting" in listed and not (tmp_path / "out").exists()


STUDY = """
TRAINER: FixMatch
SHORT_DATASET: {dataset}
DATASET: {dataset}
BUDGETS: [1 per class, all]
TARGETS: [photo, sketch]
ROWS:
  - NAME: ours
    PUBLISHED: {{all: {{photo: 91.5}}}}
  - {{NAME: theirs, RUN: off, PUBLISHED: 12.25}}
"""


def test_published_numbers_are_marked_and_left_out_of_a_short_protocol(toy, tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY.format(dataset=toy.file))
    command = [
        "ablate",
        "--study",
        str(tmp_path / "study.yaml"),
        "--output-dir",
        str(tmp_path),
        "--no-figures",
    ]
    assert main([*command, "--short"]) == 0
    assert "(published)" not in (tmp_path / "table.md").read_text("utf-8")
    assert main(command) == 0
    rows = table(tmp_path)
    assert (rows["ours", "published"]["budget"], rows["ours", "published"]["photo mean"]) == ("all", "91.5")
    assert rows["theirs", "published"]["average mean"] == "12.25" and len(results(tmp_path)) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "ROWS: [FixMatch, {NAME: odd, SET: {OPTIM.LRR: 1}}]",
            "Row 'odd': Bad setting: Unknown key OPTIM.LRR",
        ),
        ("ROWS: [FixMatch, FixMach]", "Row 'FixMach': Unknown trainer"),
        (
            "ROWS: [FixMatch, {NAME: odd, SET: {TRAINER.PSEUDO_LABELER: local_global}}]",
            "Row 'odd': local_global",
        ),
        ("ROWS: [{NAME: odd, SET: {TEST.FUSION: max}}]", "Row 'odd': TEST.FUSION would have no effect"),
        ("ROWS: [{NAME: odd, SET: {SEED: 3}}]", "Row 'odd': SEED belongs"),
        ("ROWS: [{NAME: odd, OPTIM.LR: 1}]", "Row 'odd': Unknown key OPTIM.LR; config keys go under SET"),
        ("ROWS: [{NAME: odd, PUBLISHED: high}]", "Row 'odd': PUBLISHED must be a number"),
        ("ROWS: [FixMatch, FixMatch]", "'FixMatch' appears 2 times"),
        ("ROWS: [FixMatch]\nMETRICS: [acuracy]", "Did you mean accuracy"),
        ("ROWS: [FixMatch]\nBUDGETS: [10]", "10 per class"),
        (
            "GRID: {" + ", ".join(f"K{key}: {list(range(50))}" for key in range(9)) + "}",
            "past the limit of 10,000",
        ),
    ],
    ids=range(11),
)
def test_a_bad_study_is_refused_before_the_first_run(toy, tmp_path, capsys, text, message):
    (tmp_path / "study.yaml").write_text(f"TRAINER: FixMatch\n{text}")
    assert ablate(toy, tmp_path / "out", f"--study {tmp_path / 'study.yaml'}") == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(("jobs", "endings"), [(1, "broken well"), (2, "killed broken well")])
def test_a_failure_costs_only_its_own_run(toy, tmp_path, jobs, endings):
    (tmp_path / "plugin.py").write_text(FRAGILE)
    text = f"--trainer FixMatch --plugin {tmp_path / 'plugin.py'} --jobs {jobs}"
    text += f" --sweep TRAINER.FILTERS.fragile.ENDING {endings}"
    assert in_a_process(toy, tmp_path, text).wait() == 1
    assert [row["failed"] for row in table(tmp_path).values()] == ["1"] * (len(endings.split()) - 1) + ["0"]
    assert "it broke" in (tmp_path / "table.md").read_text("utf-8")


LONGER = "--trainers FixMatch MultiMatch --seeds 1 2 TRAIN.MAX_STEPS 25"


@pytest.fixture(scope="module")
def unbroken(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert ablate(toy, folder, LONGER) == 0
    return table(folder)


@pytest.mark.parametrize(
    ("jobs", "number", "status"), [(1, signal.SIGKILL, -9), (2, signal.SIGKILL, -9), (2, signal.SIGTERM, 143)]
)
def test_a_study_that_was_cut_ends_with_the_same_table(toy, tmp_path, unbroken, jobs, number, status):
    process = in_a_process(toy, tmp_path, f"{LONGER} --jobs {jobs}")
    while process.poll() is None and not (results(tmp_path) and any(tmp_path.glob("runs/*/checkpoint.pt"))):
        time.sleep(0.01)
    process.send_signal(number)
    assert process.wait() == status and len(results(tmp_path)) < 4
    assert main(["report", str(tmp_path), "--no-figures"]) == 0
    assert "Missing runs" in (tmp_path / "table.md").read_text("utf-8")
    assert ablate(toy, tmp_path, LONGER) == 0
    assert table(tmp_path) == unbroken


def test_two_processes_on_one_folder_train_each_run_once(toy, tmp_path, unbroken):
    assert [each.wait() for each in [in_a_process(toy, tmp_path, LONGER) for _ in range(2)]] == [0, 0]
    assert table(tmp_path) == unbroken
    assert [path.read_text().count("Finish training") for path in tmp_path.glob("runs/*/log.txt")] == [1] * 4


def test_submitits_local_executor_requeues_a_run_that_is_preempted(toy, tmp_path):
    (tmp_path / "plugin.py").write_text(FRAGILE)
    text = f"--trainers FixMatch --cluster local --plugin {tmp_path / 'plugin.py'} TRAIN.MAX_STEPS 10"
    assert in_a_process(toy, tmp_path, f"{text} TRAINER.FILTERS.fragile.ENDING preempted").wait() == 0
    assert "Resuming after step 5" in results(tmp_path)[0].with_name("log.txt").read_text()


@pytest.mark.parametrize(
    "path", sorted((BUNDLED / "studies").glob("multi*.yaml")), ids=lambda path: path.stem
)
@pytest.mark.parametrize("short", [False, True])
def test_every_papers_study_resolves_and_is_documented(path, short):
    (study,) = requests.from_file(path.stem, ConfigSources(), short)
    for row in study.expanded_rows():
        configs = [_config(study, row, budget) for budget in study.budgets or [""]]
        assert {cfg.INPUT.SIZE[0] == 64 for cfg in configs} == {short}
        published = _heading(study, row, configs[0], DOMAINS[configs[0].DATASET.NAME].split()).published
        assert len(published) == len(row.published) and not (short and published)
    assert f"`{path.stem}`" in (Path(__file__).parents[2] / "docs/papers.md").read_text("utf-8")


def test_stages_run_in_order_and_share_their_runs(toy, tmp_path, capsys):
    stages = "[{TITLE: first}, {TITLE: second, ROWS: [Supervised, FixMatch], SEEDS: [1, 2]}]"
    (tmp_path / "study.yaml").write_text(f"ROWS: [FixMatch]\nSTAGES: {stages}")
    assert ablate(toy, tmp_path, f"--study {tmp_path / 'study.yaml'}") == 0
    assert re.findall(r"\d of \d runs to train", capsys.readouterr().out) == [
        "1 of 1 runs to train",
        "3 of 4 runs to train",
    ]
    assert re.findall(r"## (\w+)", (tmp_path / "table.md").read_text("utf-8")).count("first") == 1


@pytest.mark.parametrize("short", [False, True])
def test_every_stage_of_the_full_size_study_resolves(short):
    stages = requests.from_file("full_size", ConfigSources(), short)
    sizes = {_config(study, row, "").INPUT.SIZE[0] for study in stages for row in study.expanded_rows()}
    assert len(stages) == 4 and sizes == {64 if short else 224}
