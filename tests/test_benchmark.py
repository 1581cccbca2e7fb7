import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[1] / "tools/benchmark"
SMALL = {"MODEL.BACKBONE": "small_cnn", "DATASET.LABELS_PER_CLASS": "1", "DATALOADER.TRAIN_X.BATCH_SIZE": "9"}


@pytest.mark.parametrize(
    ("interface", "work", "count"),
    [("command", "steps evaluation onnx study", 6), ("python", "steps start predict", 5)],
)
def test_it_prints_a_row_for_each_work_with_the_ratio_to_the_baseline(toy, tmp_path, interface, work, count):
    (tmp_path / "baseline.py").write_text("""print('{"seconds_per_step": 500}')""")
    command = [
        sys.executable,
        BENCHMARK,
        "--root",
        toy.root,
        "--interfaces",
        interface,
        "--work",
        *work.split(),
    ]
    command += ["--sizes", "16", "--trainers", "FixMatch", "--precisions", "fp32", "--steps", "2"]
    command += ["--baseline", f"'{sys.executable}' '{tmp_path / 'baseline.py'}' {{job}} {{size}}"]
    command += [word for pair in SMALL.items() for word in ("--set", *pair)]
    output = subprocess.check_output(command, text=True, cwd=tmp_path)
    rows = [line.split("|")[1:-1] for line in output.splitlines() if line.startswith("| ")][1:]
    assert len(rows) == count and all(float(row[4]) > 0 for row in rows)
    _, _, _, seconds, _, baseline, ratio = rows[0]
    assert float(baseline) == 500 and float(ratio) == pytest.approx(500 / float(seconds), rel=0.01)
