import csv
import json
import subprocess
import sys

import pytest

from dassl_ssdg.cli import main


def write_run(folder, trainer, target, seed, accuracy, **more):
    result = {
        "format": 1,
        "trainer": trainer,
        "dataset": "D",
        "source_domains": sorted({"x", "y", "z"} - {target}),
        "target_domains": [target],
        "seed": seed,
        "steps": 10,
        "split": {"labeled": 6, "fingerprint": f"{target}{seed}"},
        "selection": {"rule": "last_step"},
        "test": {"accuracy": accuracy},
    }
    path = folder / f"{len(list(folder.iterdir())):03}" / "result.json"
    path.parent.mkdir()
    path.write_text(json.dumps(result | more))
    return path


def report(folder):
    assert main(["report", str(folder)]) == 0
    with (folder / "table.csv").open(encoding="utf-8") as file:
        return {row["row"]: row for row in csv.DictReader(file)}, (folder / "table.md").read_text("utf-8")


@pytest.fixture
def runs(tmp_path):
    for trainer, gains in {"A": (0, 0, 0), "B": (1, 2, 6)}.items():
        for seed, gain in enumerate(gains):
            for target, level in {"x": 50, "y": 70}.items():
                write_run(tmp_path, trainer, target, seed, level + 10 * seed + gain)
    return tmp_path


def test_a_table_on_worked_numbers(runs):
    rows, markdown = report(runs)
    expected = {
        "x mean": 63,
        "average mean": 73,
        "average n": 3,
        "difference": 3,
        "low": -3.5724,
        "p holm": 0.1885,
    }
    assert {name: float(rows["B"][name]) for name in expected} == pytest.approx(expected, abs=1e-4)
    assert float(rows["A"]["average sd"]) == 10
    assert "**73.00 ± 12.53 (3)**" in markdown and " 70.00 ± 10.00 (3) " in markdown and " 6/6 " in markdown
    assert "The model tested is the last" in markdown and "Unequal" not in markdown
    assert len((runs / "runs.csv").read_text().splitlines()) == 1 + 12


def test_a_missing_run_is_stated_and_its_seed_leaves_the_average(runs):
    (runs / "011/result.json").unlink()
    rows, markdown = report(runs)
    assert (rows["B"]["average n"], rows["B"]["average mean"], rows["B"]["missing"]) == ("2", "66.5", "1")
    assert "(2, 1 missing)" in markdown and "Missing runs: B, y, seed 2" in markdown


def test_one_run_shows_no_spread_and_unequal_rows_are_stated(tmp_path):
    write_run(tmp_path, "A", "x", 1, 50)
    write_run(tmp_path, "B", "x", 1, 60, steps=99, split={"labeled": 60, "fingerprint": "other"})
    write_run(tmp_path, "A", "x", 1, 50)
    _, markdown = report(tmp_path)
    assert " 50.00 (1) " in markdown and "+10.00 (unpaired)" in markdown and "002 repeats 000" in markdown
    assert "Unequal steps: 10 (A); 99 (B)" in markdown and "Unequal labels: 6 (A); 60 (B)" in markdown


def test_runs_with_other_settings_are_another_row(tmp_path):
    for rate in (0.1, 0.2):
        write_run(tmp_path, "A", "x", 1, 50, config={"OPTIM.LR": rate, "INPUT.SIZE": 64})
    assert list(report(tmp_path)[0]) == ["A, OPTIM.LR 0.1", "A, OPTIM.LR 0.2"]


def test_names_stay_text_in_every_format(tmp_path):
    write_run(tmp_path, "A", "x", 1, 40)
    write_run(tmp_path, "=a_b & 5% <i>|$\\x$ _c_", "x", 1, 50)
    rows, markdown = report(tmp_path)
    assert "'=a_b & 5% <i>|$\\x$ _c_" in rows
    assert r"=a_b \& 5% \<i\>\|\$\\x\$ \_c\_" in markdown
    latex = r"=a\_b \& 5\% \textless{}i\textgreater{}\textbar{}\$\textbackslash{}x\$ \_c\_"
    assert latex in (tmp_path / "table.tex").read_text()
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&amp; 5% &lt;i&gt;" in page and "<i>" not in page and "data:image/svg+xml" in page


@pytest.mark.parametrize(
    "damage",
    [
        '{"format": 1, "tra',
        "[]",
        '{"format": 3}',
        {"seed": None},
        {"test": {"accuracy": "high"}},
        {"test": {}},
    ],
)
def test_a_damaged_result_is_named(runs, damage, capsys):
    path = write_run(runs, "C", "x", 1, 50)
    path.write_text(damage if isinstance(damage, str) else json.dumps(json.loads(path.read_text()) | damage))
    assert main(["report", str(runs)]) == 2
    assert str(path) in capsys.readouterr().err


def test_reporting_needs_no_torch(runs):
    command = [sys.executable, "-X", "importtime", "-m", "dassl_ssdg", "report", runs, "--no-figures"]
    assert " torch\n" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_latex_has_a_label_true_minus_signs_and_n_once(runs):
    assert main(["report", str(runs), "--reference", "B"]) == 0
    tex = (runs / "table.tex").read_text("utf-8")
    assert (
        r"\label{tab:" in tex
        and "over 3 seeds" in tex
        and "(3)" not in tex
        and "$-$3.0 {[}$-$9.6, +3.6{]}" in tex
    )
    assert main(["report", str(runs), "--columns", "average", "wins"]) == 0
    assert r"B & \textbf{73.0\,$\pm$\,12.5} & 6/6 \\" in (runs / "table.tex").read_text("utf-8")
    assert main(["report", str(runs), "--columns", "mean"]) == 2
    (runs / "011/result.json").unlink()
    report(runs)
    assert "(2, 1 missing)" in (runs / "table.tex").read_text("utf-8")


def test_a_class_a_group_and_a_logged_value_are_metrics(tmp_path):
    test = {"accuracy": 1, "per_class": {"a.b": {"recall": 20}}, "groups": {"sex": {"f": {"accuracy": 30}}}}
    epochs = [
        {"epoch": number, "train": {"loss/supervised": 1 / number}, "pseudo_labels": {"keep_rate": number}}
        for number in (1, 2)
    ]
    write_run(tmp_path, "A", "x", 1, 1, test=test, epochs=epochs)
    metrics = ["class.a.b.recall", "group.sex=f.accuracy", "train.loss/supervised"]
    assert main(["report", str(tmp_path), "--metrics", *metrics]) == 0
    with (tmp_path / "table.csv").open(encoding="utf-8") as file:
        assert [float(row["x mean"]) for row in csv.DictReader(file)] == [20, 30, 0.5]
    for kind in ("svg", "pdf"):
        assert {path.stem for path in tmp_path.glob(f"figures/*/*.{kind}")} == {
            "learning_curves",
            "pseudo_labels",
        }


def test_a_report_of_validation_scores_is_the_same_whatever_the_target_scored(tmp_path):
    pages = []
    for name, confusion in {"good": [[5, 0], [0, 5]], "bad": [[0, 5], [5, 0]]}.items():
        (tmp_path / name).mkdir()
        val, test = (
            {"accuracy": 60, "confusion": [[3, 2], [2, 3]]},
            {"accuracy": 20 * confusion[0][0], "confusion": confusion},
        )
        write_run(tmp_path / name, "A", "x", 1, 0, val=val, test=test, classes=["a", "b"])
        assert main(["report", str(tmp_path / name), "--metrics", "val.accuracy"]) == 0
        figures = [path.read_bytes() for path in (tmp_path / name).glob("figures/*/*.pdf")]
        pages.append(((tmp_path / name / "table.md").read_text("utf-8"), figures))
    assert pages[0] == pages[1] and "without x" in pages[0][0] and len(pages[0][1]) == 1


def test_labels_that_vary_with_the_seed_alone_are_not_called_unequal(tmp_path):
    for trainer in "AB":
        for seed in (1, 2):
            write_run(tmp_path, trainer, "x", seed, 50, split={"labeled": 6 + seed, "fingerprint": str(seed)})
    markdown = report(tmp_path)[1]
    assert "Unequal" not in markdown and "same for every seed" in markdown
