"""The Slurm path, against stand-ins for Slurm's commands."""

import os

import pytest

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.studies import cluster
from dassl_ssdg.studies.cluster_options import read_options
from dassl_ssdg.studies.job import Job


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Submits jobs with the given options, and returns the script. squeue lists a task only once."""
    scripts = {
        "srun": "",
        "sbatch": f'cat "$1" >> {tmp_path}/script; echo Submitted batch job 7',
        "scontrol": "echo 'MaxArraySize            = 4'",
        "squeue": f"touch {tmp_path}/queue; cat {tmp_path}/queue; rm {tmp_path}/queue",
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setitem(cluster.SECONDS_BETWEEN_POLLS, "slurm", 0)

    def submit(*words, count=3):
        (tmp_path / "script").write_text("")
        executor = cluster.make_executor(cluster.Cluster("slurm", read_options(words)), tmp_path, 2)
        jobs = [Job(str(number), {"scores": ""}, tmp_path / f"runs/{number}", ()) for number in range(count)]
        cluster.run_on_cluster(executor, jobs, lambda job, outcome: None)
        return (tmp_path / "script").read_text()

    return submit


def test_the_script(slurm):
    script = slurm(
        "slurm_partition=[gpu, long]",
        "slurm_time=12:00:00",
        "slurm_setup=module load a, b",
        "slurm_srun_args=[--cpu-bind, none]",
        "slurm_exclusive=False",
        "slurm_stderr_to_stdout=False",
        "slurm_account=007",
        "mem_gb=1.5",
        "slurm_additional_parameters={requeue: on, contiguous: off}",
    )
    flags = "array=0-2%2 partition=gpu,long time=720 gpus-per-node=1 account=007 mem=1536MB requeue"
    assert all(f"#SBATCH --{flag}\n" in script for flag in flags.split())
    assert "\nmodule load a, b\n" in script and "--cpu-bind none" in script and "#SBATCH --error" in script
    assert "exclusive" not in script and "contiguous" not in script


@pytest.mark.parametrize("word", ["gpus_per_node=0", "slurm_gres=gpu:a100:1"])
def test_the_default_gpu_gives_way(slurm, word):
    script = slurm(word, "slurm_use_srun=False")
    assert "gpus-per-node" not in script and "srun --unbuffered" not in script


@pytest.mark.parametrize(
    ("text", "minutes"), [("90", 90), ("5:30", 6), ("12:00:00", 720), ("2-6", 3240), ("1-00:30", 1470)]
)
def test_slurms_forms_of_time(text, minutes):
    assert read_options([f"slurm_time={text}"]) == {"timeout_min": minutes}
    with pytest.raises(InputError, match="time limit"):
        read_options([f"slurm_time={text}h"])


def test_an_array_stays_within_the_limit_and_live_tasks_are_not_submitted_again(slurm, tmp_path):
    assert "--array=0-3%2" in slurm(count=10)
    assert "ended early" in (tmp_path / "runs/9/failure.txt").read_text()
    (tmp_path / "queue").write_text("7_0\n7_1\n7_2\n7_3\n")
    assert slurm(count=10) == ""
    (tmp_path / "queue").write_text("7_0\n7_1\n7_2\n")
    assert "--array=0-1%2" in slurm(count=10)
