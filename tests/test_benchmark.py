import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from dassl_ssdg import reports
from dassl_ssdg.cli import main

BENCHMARK = Path(__file__).parents[1] / "tools/benchmark"
SMALL = {"DATASET.LABELS_PER_CLASS": "1", "DATALOADER.TRAIN_X.BATCH_SIZE": "9", "MODEL.BACKBONE": "small_cnn"}


def test_it_prints_a_row_for_each_work_with_the_ratio_to_the_baseline(toy, tmp_path):
    (tmp_path / "baseline.py").write_text("""print('{"seconds_per_step": 500}')""")
    command = [sys.executable, BENCHMARK, "--root", toy.root, "--interfaces", "python", "--work", "steps"]
    command += ["--sizes", "16", "--trainers", "FixMatch", "--precisions", "fp32", "--steps", "2"]
    command += ["--baseline", f"'{sys.executable}' '{tmp_path / 'baseline.py'}' {{job}} {{size}}"]
    command += [word for pair in SMALL.items() for word in ("--set", *pair)]
    output = subprocess.check_output(command, text=True, cwd=tmp_path)
    (row,) = [line.split("|")[1:-1] for line in output.splitlines() if line.startswith("| ")][1:]
    _, _, _, seconds, peak, baseline, ratio = row
    assert float(peak) > 0 and float(baseline) == 500
    assert float(ratio) == pytest.approx(500 / float(seconds), rel=0.01)


@pytest.mark.parametrize(("through_python", "count"), [(False, 17), (True, 11)])
def test_every_kind_of_work_runs(toy, tmp_path, monkeypatch, capsys, through_python, count):
    """In this process, since each of its commands would take seconds to start."""
    monkeypatch.syspath_prepend(BENCHMARK)
    work, child = import_module("work"), import_module("child")

    def timed(command, until="", variables=None):
        words = list(map(str, command))
        if words[-1] == "--help":
            return work.Timing(1, 1, "")
        if words[1] == "-m":
            assert main(words[3:]) == 0
        else:
            getattr(child, words[2])(*json.loads(words[3]))
        lines = capsys.readouterr().out.splitlines() or [""]
        assert any(line.startswith(until) for line in lines)
        return work.Timing(1, 1, lines[-1])

    monkeypatch.setattr(work, "timed", timed)
    monkeypatch.setattr(reports, "figure_files", lambda *_: {})
    pairs = SMALL | {"TRAIN.MAX_STEPS": "2", "TEST.PAGE": "off", "MODEL.BACKBONE.WIDTH": "4"}
    bench = work.Bench(toy.root, tmp_path, 16, through_python, ["FixMatch"], ["fp32"], 1, pairs)
    assert len([measure for kind in work.KINDS for measure in getattr(bench, kind)()]) == count


def test_a_command_is_timed_until_its_line_and_then_killed(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(BENCHMARK)
    timed = import_module("processes").timed
    late = "import sys, time; print('early'); print('Running on'); time.sleep(60); open(sys.argv[1], 'w')"
    assert timed([sys.executable, "-c", late, tmp_path / "late"], "Running").last_line == "Running on\n"
    assert not (tmp_path / "late").exists()
    for script, until in (("print('early')", "Running"), ("raise SystemExit(3)", "")):
        with pytest.raises(SystemExit, match="This command failed"):
            timed([sys.executable, "-c", script], until)
