"""Sweeps on a stand-in for Slurm, which runs the scripts that it is given."""

import os
import sys
from pathlib import Path

import pytest

from beambench.commands.sweeping import Instructions
from beambench.records import load_folder
from second_device import second_device
from support import QUICK_ARGUMENTS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses submitit")

STAND_INS = {
    "sbatch": r"""
        last=$(sed -n 's/^#SBATCH --array=0-\([0-9]*\).*/\1/p' "$1")
        id=$(( $$ * 100 + $(ls "$SLURM"/*.sh 2>/dev/null | wc -l) ))
        cp "$1" "$SLURM/$id.sh"
        if [ "${last:-0}" -ge "$MAX_ARRAY_SIZE" ]; then echo "Invalid job array specification" >&2; exit 1; fi
        if grep -qs RUNNING "$SLURM"/*.state; then sleep 2; fi
        if grep -qs 'RUNNING\|PENDING' "$SLURM"/*.state; then echo "Job violates the submit limit" >&2; exit 1; fi
        for task in $(seq 0 "${last:-0}"); do echo "$id${last:+_$task}|PENDING|" > "$SLURM/$id-$task.state"; done
        for task in $(seq 0 "${last:-0}"); do
            export SLURM_JOB_ID=$id SLURM_CPUS_PER_TASK=1
            if [ "$last" ]; then export SLURM_ARRAY_JOB_ID=$id SLURM_ARRAY_TASK_ID=$task; fi
            echo "$id${last:+_$task}|RUNNING|node" > "$SLURM/$id-$task.state"
            if bash "$1"; then state=COMPLETED; else state=OUT_OF_MEMORY; fi
            echo "$id${last:+_$task}|$state|node" > "$SLURM/$id-$task.state"
        done < /dev/null >> "$SLURM/log" 2>&1 &
        echo "Submitted batch job $id"
    """,
    "srun": """
        shift 5  # --unbuffered --output FILE --error FILE
        export STEP_PID=$$
        exec "$@"
    """,
    "sacct": 'echo "JobID|State|NodeList"; cat "$SLURM"/*.state',
    "scancel": "exit 1",
    "scontrol": "exit 1",
}

PLUGIN = """
import os, signal, time
from dataclasses import dataclass
from pathlib import Path

import beambench


@dataclass
class Mine(beambench.Precoder):
    def precode(self, problem):
        if Path("kill").exists():  # as Slurm would
            Path("kill").unlink()
            os.kill(int(os.environ["STEP_PID"]), signal.SIGKILL)
            time.sleep(100)
        return beambench.equal_power(problem.channel.mH)


@beambench.hookimpl
def beambench_beamformers():
    return {"mine": Mine}
"""


@pytest.fixture(autouse=True)
def _slurm(tmp_path, monkeypatch):
    folder = tmp_path / "slurm"
    folder.mkdir()
    for name, script in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/bash\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("SLURM", str(folder))
    monkeypatch.setenv("MAX_ARRAY_SIZE", "0")


def scripts():
    return [path.read_text() for path in sorted(Path("slurm").glob("*.sh"), key=lambda path: int(path.stem) % 100)]


def test_the_preset_is_submitted_without_a_gpu_and_a_refusal_is_shown(command):
    run = command("run", "-m", "algo=zf,mmse", "device=cuda", "hydra/launcher=slurm", "hydra.launcher.partition=x")
    assert (run.status, "2 failed" in run.out, "Invalid job array specification" in run.err) == (1, True, True)
    [script] = scripts()
    assert all(line in script for line in ("--array=0-1", "--partition=x", "--cpus-per-task=2", "OMP_NUM_THREADS"))


def test_arrays_fit_the_limit_and_a_killed_job_is_the_only_one_lost_and_submitted_again(command, monkeypatch):
    monkeypatch.setenv("MAX_ARRAY_SIZE", "2")
    Path("mine.py").write_text(PLUGIN)
    Path("kill").touch()
    sweep = ["run", "-m", "plugins=[mine.py]", "algo=mine,mrt,zf", *QUICK_ARGUMENTS, "hydra/launcher=slurm"]
    run = command(*sweep, "array_size=2")
    assert (run.status, "1 failed, 2 ran" in run.out) == (1, True)
    assert "ended in the state OUT_OF_MEMORY" in run.err
    assert ["--array=0-1" in script for script in scripts()] == [True, False]
    run = command(*sweep)
    assert (run.status, "1 ran, 2 already done" in run.out) == (0, True)
    assert len(scripts()) == len(load_folder(Path("results"))[0]) == 3
    assert "--array" not in scripts()[-1]


def test_the_default_array_fits_a_default_cluster_and_a_bad_size_is_refused(command):
    assert Instructions.parse([]).array_size <= 1001  # MaxArraySize
    run = command("run", "-m", "algo=zf", "array_size=0")
    assert (run.status, "array_size" in run.err) == (1, True)


def test_a_jobs_pickle_does_not_grow_with_the_sweep(command, tmp_path, monkeypatch):
    sizes = []
    for jobs in (10, 50):
        monkeypatch.setenv("BEAMBENCH_CACHE", str(tmp_path / str(jobs)))
        command("run", "-m", "algo=mrt", f"seed=range({jobs})", "array_size=2", "hydra/launcher=slurm")
        sizes.append(max(path.stat().st_size for path in Path(str(jobs)).rglob("*.pkl")))
    assert sizes[1] == pytest.approx(sizes[0], abs=100)


def test_a_login_node_without_a_gpu_submits_no_finished_gpu_job(command):
    job = [*QUICK_ARGUMENTS, "device=cuda"]
    with second_device():
        assert command("run", "algo=mrt", *job).status == 0
    run = command("run", "-m", "algo=mrt", *job, "hydra/launcher=slurm")
    assert (run.status, "1 already done" in run.out, scripts()) == (0, True, [])
