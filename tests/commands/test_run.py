import csv
import io
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from beambench.results.record import load_folder
from support import QUICK_ARGUMENTS


def labels(folder="results"):
    return sorted((r.header.algo.label, r.header.dataset.title) for r in load_folder(Path(folder))[0])


def test_a_run_prints_its_table_and_leaves_only_a_record_and_a_page(command):
    run = command("run", "algo=MMSE", "dataset=O1_60", "task.episodes=50")
    assert run.status == 0
    assert all(word in run.out for word in ("mmse on o1_60_replica", "sum_rate", "mmse_share", "±", "latency"))
    assert "beambench fetch o1_60" in run.err
    written = {path.suffix for path in Path().rglob("[!.]*") if path.is_file()}
    assert written == {".json", ".md"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "algo=NAME"),
        ("mmse", "KEY=VALUE"),
        ("algo=msme", "Did you mean 'mmse'"),
        ("algo=mmse dataset=raleigh", "Did you mean 'rayleigh'"),
        ("algo=mmse metrics=[sumrate]", "Did you mean 'sum_rate'"),
        ("algo=mmse task=precodng", "Did you mean 'precoding'"),
        ("algo=omp algo.oversample=2", "Did you mean 'algo.oversampling'"),
        ("algo=omp +algo.oversample=2", "Did you mean 'algo.oversampling'"),
        ("algo=mmse task.antenas=4", "Did you mean 'task.antennas'"),
        ("algo=mmse snr_db=4", "Did you mean 'task.snr_db'"),
        ("algo=omp algo.baseband=zf", "'mmse'"),
        ("algo=mmse task.antennas=eight", "task.antennas=eight is not valid"),
        ("algo=mmse task.antennas=100000", "1024"),
        ("algo=mmse task.snr_db=[]", "at least 1"),
        ("algo=mmse task.snr_db=[nan]", "finite"),
        ("algo=mmse task.snr_db=0,10", "task.snr_db=[0,10]"),
        ("algo=mmse task.snr_db=[0,10", "Cannot read"),
        ("algo=mmse task.snr_db=range(0,11,5)", "task.snr_db=[0,5,10]"),
        ("algo=mmse task.snr_db=-10:5:20", "Write the list out"),
        ("algo=mine.py", "'plugins=[mine.py]'"),
        ("algo=mmse dataset=H.mat", "dataset=file dataset.path=H.mat"),
        ("algo=mmse hydra.launcher.n_jobs=2", "hydra/launcher=joblib"),
        ("algo=mvdr dataset=uma task.normalize=none", "link budget"),
        ("algo=mmse seed=-1", "seed=-1 is not valid"),
        ("algo=mmse,zf", "Add -m"),
        ("-m algo=glob(nope*)", "matches nothing"),
        ("-m algo=omp,mmse algo.oversampling=2", "mmse algorithm setting"),
        ("algo=omp task.rf_chains=9", "more RF chains (9) than antennas (8)"),
        ("algo=omp task.rf_chains=3", "4 streams need"),
        ("algo=sdr_altmin task.rf_chains=5", "equal subarrays"),
        ("algo=dl_hbf task.antennas=64 task.users=8", "4,426,165,368"),
        ("algo=dl_hbf task.antennas=16 task.train_episodes=2000000", "Lower task.train_episodes"),
        ("algo=mmse device=gpu", "Choose from: cpu"),
        ("algo=mmse dataset=deepmimo", "dataset.scenario=NAME"),
        ("algo=mmse dataset=deepmimo dataset.scenario=I3_60", "beambench fetch deepmimo dataset.scenario=i3_60"),
        ("algo=mmse dataset=deepmimo dataset.scenario=../up", "not valid"),
        ("algo=mmse dataset=o1_60 dataset.origin=deepmimo", "beambench fetch o1_60"),
        ("algo=mmse dataset=o1_60 dataset.base_station=BS2", "only BS1"),
        ("algo=mmse dataset=file", "dataset.path=..."),
        ("algo=mmse plugins=[absent.py]", "no such Python file"),
        ("algo=mmse time_limit=0", "time_limit=0 is not valid"),
        ("suite=quik", "Did you mean 'quick'"),
        ("suite=absent.yaml", "absent.yaml"),
        ("-m algo=mmse seed=range(1000000000)", "more than 20,000 jobs"),
        ("-m algo=mmse,nope", "Unknown algorithm 'nope'"),
        ("-m algo=mmse hydra/launcher=nope", "nope"),
    ],
)
def test_bad_input_gets_one_message(command, arguments, message):
    run = command("run", *arguments.split())
    assert (run.status, run.out) == (1, "")
    assert run.err.startswith("error: ")
    assert run.err.count("\n") == 1
    assert message in run.err
    assert not labels()


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_missing_gpu_is_named(command):
    assert "no such GPU" in command("run", "algo=mmse", "device=cuda").err


def test_digital_algorithms_ignore_rf_chains(command):
    assert command("run", "algo=mmse", "task.rf_chains=99", *QUICK_ARGUMENTS).status == 0


@pytest.mark.parametrize("name", ["H(1).npy", "é a,b=c.npy", "it's ${x}.npy", "[1].npy"])
def test_paths_need_no_quoting(command, name):
    np.save(name, np.ones((20, 2, 4), complex))
    arguments = ["dataset=file", f"dataset.path={name}", "dataset.axes=[episode,user,antenna]", f"out=for {name}"]
    for sweep in ([], ["-m"]):
        assert command("run", "algo=mrt", *arguments, "metrics=[sinr]", *sweep).status == 0
        assert labels(f"for {name}") == [("mrt", name)]


def test_every_precoder_on_three_datasets_fills_a_leaderboard(command):
    algorithms = (
        "mrt,zf,mmse,wmmse,socp_precoder,omp,mo_altmin,pe_altmin,sdr_altmin,dft_exhaustive,dft_strongest,dl_hbf"
    )
    small = ["task.episodes=20", "task.train_episodes=10", "task.snr_db=10", "metrics=[mmse_share]"]
    assert command("run", "-m", f"algo={algorithms}", "dataset=rayleigh,clustered,o1_60", *small).status == 0
    pages = [path.read_text(encoding="utf-8") for path in Path("results/boards").glob("*.md")]
    assert len(pages) == 3
    assert all(f"| {name} " in page for page in pages for name in algorithms.split(","))
    rows = [r for r in csv.DictReader(io.StringIO(command("leaderboard", "--format", "csv").out))]  # noqa: C416
    shares = {(row["dataset"], row["algo"]): float(row["mean"]) for row in rows if row["metric"] == "mmse_share"}
    assert len(shares) == 36
    assert all(shares[name, "wmmse"] >= shares[name, "mmse"] == pytest.approx(100) for name, _ in shares)


def test_a_page_of_the_users_own_is_not_overwritten(command):
    Path("README.md").write_text("mine")
    assert "not written by beambench" in command("run", "algo=mmse", "out=.").err
    assert Path("README.md").read_text() == "mine"


def test_an_output_folder_that_cannot_be_made_is_named(command):
    Path("taken").touch()
    run = command("run", "algo=dl_hbf", "out=taken")
    assert run.status == 1
    assert "taken" in run.err


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("sweep", [[], ["-m"]])
def test_ctrl_c_leaves_nothing_partial(sweep):
    arguments = [sys.executable, "-m", "beambench", "run", *sweep, "algo=dl_hbf"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(Path().glob("cache/fits/*.lock")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert not [path for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_out_null_writes_nothing(command):
    assert command("run", "algo=mrt", "out=null", *QUICK_ARGUMENTS).status == 0
    assert not list(Path().iterdir())
