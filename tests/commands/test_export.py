"""Problems go out to a file, and answers come back."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import loadmat, savemat

import beambench
from beambench.results.record import load_folder
from beambench_precoders.linear import mmse
from support import QUICK, QUICK_ARGUMENTS, quick_run

BOARD = ["dataset=rayleigh", *QUICK_ARGUMENTS[:3]]


def numpy_answers(path="p.npz"):
    problems = np.load(path)
    channel = torch.from_numpy(problems["H"])
    answers = [mmse(channel, torch.from_numpy(noise)).numpy() for noise in problems["noise"]]
    return {"F": np.stack(answers), "id": problems["id"]}


def scored(path, task=None, **options):
    return quick_run({"name": "file", "path": path}, task=task, **options).values["sum_rate"]


def test_numpy_answers_score_as_the_built_in_without_costs_or_unanswered_variants(command):
    assert "beambench run algo=file algo.path=F.npz dataset=rayleigh" in command("export", "p.npz", *BOARD).out
    np.savez("F.npz", **numpy_answers())
    np.testing.assert_allclose(scored("F.npz"), quick_run().values["sum_rate"], rtol=1e-5)
    assert command("run", "algo=file", "algo.path=F.npz", *BOARD).status == 0
    [record], _ = load_folder(Path("results"))
    assert ("ber_qpsk" in record.scores, "robustness" in record.scores, record.costs) == (True, False, {})
    assert "robustness" in command("run", "algo=file", "algo.path=F.npz", *BOARD, "metrics=[robustness]").err


@pytest.mark.parametrize("snr_db", ["[0,10]", "10"])
def test_a_mat_file_has_its_matrices_as_pages(command, snr_db):
    command("export", "p.mat", *BOARD, f"task.snr_db={snr_db}")
    problems = loadmat("p.mat")
    assert problems["H"].shape == (4, 8, 60)
    assert (problems["H_train"].shape, problems["noise_validation"].shape[0]) == ((4, 8, 80), 20)
    levels = problems["noise"].shape[1]
    answers = np.zeros((8, 4, 60, levels), complex)
    for e, s in np.ndindex(60, levels):
        h = problems["H"][:, :, e]
        f = h.conj().T @ np.linalg.inv(h @ h.conj().T + 4 * problems["noise"][e, s] * np.eye(4))
        answers[:, :, e, s] = f / np.linalg.norm(f, axis=0) / 2
    savemat("F.mat", {"F": answers.squeeze(), "id": problems["id"].squeeze().astype(np.float32)})  # as MATLAB squeezes
    task = {"snr_db": problems["snr_db"].ravel().tolist()}
    np.testing.assert_allclose(scored("F.mat", task), quick_run(task=task).values["sum_rate"], rtol=1e-5)


@pytest.mark.parametrize(
    "other",
    [{"seed": 1}, {"dataset": "clustered"}, *({"task": t} for t in ({"snr_db": 5}, {"episodes": 61}, {"users": 3}))],
)
def test_answers_to_other_problems_are_refused(command, other):
    command("export", "p.npz", *BOARD)
    np.savez("F.npz", **numpy_answers())
    with pytest.raises(beambench.BeambenchError, match=r"answers other problems.*commit b9b6650"):
        scored("F.npz", **other)


def test_under_csi_error_the_file_holds_the_estimate_and_not_the_truth(command):
    command("export", "p.npz", *BOARD, "task.csi_nmse=0.1")
    np.savez("F.npz", **numpy_answers())
    task = {"csi_nmse": 0.1}
    np.testing.assert_allclose(scored("F.npz", task), quick_run(task=task).values["sum_rate"], rtol=1e-5)
    truth = beambench.draw("rayleigh", task=QUICK).numpy()
    assert np.mean(abs(np.load("p.npz")["H"] - truth) ** 2) > 0.08


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: {"F": 2 * a["F"], "id": a["id"]}, "over the budget"),
        (lambda a: {"F": a["F"]}, "no array `id`"),
        (lambda a: {"P": a["F"], "id": a["id"]}, "no array `F`, only: P, id"),
        (lambda a: {"F": a["F"][0], "id": a["id"]}, "has 3 axes"),
        (lambda a: {"F": a["F"][:, :9], "id": a["id"]}, "episode e of 60"),
        (lambda a: {"F": a["F"].swapaxes(2, 3), "id": a["id"]}, r"\[batch, antenna, user\]"),
        (lambda a: {"F": a["F"] * (np.arange(60) < 50)[:, None, None], "id": a["id"]}, "zero for episode 51"),
        (lambda a: {"F_RF": a["F"], "F_BB": a["F"][:, :, :4], "id": a["id"]}, "not made of phase shifters"),
    ],
)
def test_faulty_answers_are_explained(command, spoil, message):
    command("export", "p.npz", *BOARD)
    np.savez("F.npz", **spoil(numpy_answers()))
    with pytest.raises(beambench.BeambenchError, match=message):
        scored("F.npz")


def test_a_hybrid_link_is_scored_from_a_mat_file(command):
    task = {"name": "link", "antennas": 4, "user_antennas": 2, "subcarriers": 3, "streams": 1, "episodes": 5}
    sizes = [f"task.{name}={value}" for name, value in task.items() if name != "name"]
    command("export", "p.mat", "dataset=rayleigh", "task=link", "task.snr_db=0", "task.train_episodes=5", *sizes)
    problems, ones = loadmat("p.mat"), np.ones((1, 1, 3, 5))
    assert problems["H"].shape == (2, 4, 3, 5)
    analog = {"F_RF": np.full((4, 1, 5), 0.5), "W_RF": np.full((2, 1, 5), 0.5**0.5)}
    savemat("F.mat", {**analog, "F_BB": ones, "W_BB": ones, "id": problems["id"]})
    result = beambench.run({"name": "file", "path": "F.mat"}, "rayleigh", task=task | {"snr_db": 0})
    gain = beambench.draw("rayleigh", task=task).sum((2, 3)).abs() ** 2 / 8
    np.testing.assert_allclose(result.values["spectral_efficiency"][0], (1 + gain).log2().mean(1), rtol=1e-5)
    assert result.record.header.hardware == "fully_connected"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("old.mat", "exists already"),
        ("p.csv", ".mat or .npz"),
        ("dataset=rayleigh", "Name the file first"),
        ("p.mat task=tracking", "future slots"),
        ("p.mat algo=mmse", "Leave algo out"),
        ("p.mat task.antennas=1024 task.episodes=2000000", "Lower task.episodes"),
    ],
)
def test_a_bad_export_writes_nothing(command, arguments, message):
    Path("old.mat").write_text("mine")
    run = command("export", *arguments.split())
    assert (run.status, message in run.err) == (1, True)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("old.mat", "mine")]


def test_files_for_two_seeds_pool_under_one_label_and_are_always_read_again(command):
    for seed in (0, 1):
        command("export", f"p{seed}.npz", *BOARD, f"seed={seed}")
        np.savez(f"F{seed}.npz", **numpy_answers(f"p{seed}.npz"))
        run = ["run", "-m", "algo=file", f"algo.path=F{seed}.npz", "algo.label=mine", f"seed={seed}", *BOARD]
        assert all("1 ran" in command(*run).out for _ in range(2))
    assert {(row["algo"], row["n"]) for row in beambench.rows(beambench.load())} == {("file label=mine", 120)}
