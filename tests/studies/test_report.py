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
