"""Problems go out to a file, and answers come back."""

import json
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import yaml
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
    assert "beambench run algo=file algo.path=F.npz\n" in command("export", "p.npz", *BOARD).out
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
        ("p.mat seed=0,1", "Add -m"),
        ("p.mat -m dataset=rayleigh,typo", "typo"),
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


def answer(problems="p.npz", path="F.npz", **changes):
    """MMSE's answers, beside the export's settings."""
    np.savez(path, **numpy_answers(problems) | {"settings": np.load(problems)["settings"]} | changes)


def test_answers_bring_their_exports_settings(command):
    command("export", "p.npz", *BOARD, "seed=3", "task.users=3")
    answer()
    expected = quick_run(task={"users": 3}, seed=3)
    result = beambench.run({"name": "file", "path": "F.npz"})
    np.testing.assert_allclose(result.values["sum_rate"], expected.values["sum_rate"], rtol=1e-5)
    assert result.record.notes is None
    run = ["run", "algo=file", "algo.path=F.npz", "metrics=[]", "out=${dataset}-${seed}-${task.users}"]
    assert command(*run).status == 0
    [record] = beambench.load("rayleigh-3-3")
    assert (record.header.board, record.header.seed) == (expected.record.header.board, 3)
    shown = yaml.safe_load(command(*run, "--cfg", "job").out)
    assert (shown["dataset"]["name"], shown["task"]["users"], shown["seed"]) == ("rayleigh", 3, 3)


def test_given_settings_apply_and_those_of_other_problems_are_refused(command):
    command("export", "p.npz", *BOARD, "seed=3")
    answer()
    result = beambench.run({"name": "file", "path": "F.npz"}, "Rayleigh", task={"snr_db": 10}, metrics=[])
    np.testing.assert_allclose(result.values["sum_rate"], quick_run(seed=3).values["sum_rate"][1:], rtol=1e-5)
    for other in ("seed=0", "dataset=clustered", "task.users=3"):  # the first two are defaults
        run = command("run", "algo=file", "algo.path=F.npz", other)
        assert (run.status, "answers other problems" in run.err, '"seed": 3' in run.err) == (1, True, True)


def test_answers_on_a_file_of_channels_follow_it_when_it_moves(command):
    np.save("H.npy", np.random.default_rng(0).normal(size=(200, 2, 4, 2)) @ [1, 1j])
    command("export", "p.npz", "dataset=file", "dataset.path=H.npy", "dataset.axes=[episode,user,antenna]")
    answer()
    Path("H.npy").rename("G.npy")
    run = ["run", "algo=file", "algo.path=F.npz", "metrics=[]"]
    assert "H.npy" in command(*run).err
    assert command(*run, "dataset.path=G.npy").status == 0
    dataset = {"name": "file", "path": "G.npy", "axes": ["episode", "user", "antenna"]}
    assert beambench.load()[0].header.board == beambench.run("mrt", dataset, metrics=[]).record.header.board


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plugins": ["mine.py"]}, "is not the exported one"),
        ({"out": "elsewhere"}, "is not the exported one"),
        ({"seed": "${oc.env:SEED}"}, "is not the exported one"),
        ({"task": "link"}, "is not the exported one"),
        ({"dataset": {"name": "mine.py"}}, "Load a plugin"),
        ({"dataset": {"name": "rayleigh", "_target_": "mine.main"}}, "dataset._target_"),
        ({"dataset": {"name": "file", "path": "${oc.env:PLACE}"}}, "dataset.path"),
    ],
)
def test_an_answer_file_is_only_data(command, monkeypatch, change, message):
    monkeypatch.setenv("PLACE", "resolved")
    Path("mine.py").write_text("open('loaded', 'w').close()")
    settings = {"dataset": {"name": "rayleigh"}, "task": {"name": "precoding"}, "seed": 0}
    np.savez("F.npz", settings=json.dumps(settings | change))
    run = ["run", "algo=file", "algo.path=F.npz", "algo.label=${algo}"]
    refusal = command(*run)
    assert (refusal.status, message in refusal.err, "resolved" in refusal.err) == (1, True, False)
    shown = command(*run, "out=${dataset.path}", "--cfg", "job", "--resolve")
    assert "resolved" not in shown.out + shown.err
    assert sorted(path.name for path in Path().iterdir()) == ["F.npz", "mine.py"]


@pytest.mark.parametrize("own", [{"loading": 0.1}, '{"loading": 0.1}', 3])
def test_a_users_own_variable_called_settings_is_left_alone(command, own):
    command("export", "p.npz", *BOARD)
    answer(settings=own)
    np.testing.assert_allclose(scored("F.npz"), quick_run().values["sum_rate"], rtol=1e-5)


def test_a_sweep_goes_out_and_comes_back(command):
    sweep = ["export", "p.npz", "-m", *BOARD, "dataset=rayleigh,clustered", "seed=0,1"]
    Path("p_dataset-clustered_seed-1.npz").write_text("mine")
    assert "exists already" in command(*sweep).err
    [mine] = Path().iterdir()
    mine.unlink()
    run = shlex.split(command(*sweep).out.splitlines()[-1])[1:]
    jobs = [(dataset, seed) for dataset in ("rayleigh", "clustered") for seed in (0, 1)]
    for dataset, seed in jobs:
        answer(f"p_dataset-{dataset}_seed-{seed}.npz", f"F_dataset-{dataset}_seed-{seed}.npz")
    assert "4 ran" in command(*run, "algo.label=mine", "metrics=[]").out
    found = {(r.header.dataset.name, r.header.seed): r.scores["sum_rate"].blocks.mean for r in beambench.load()}
    for dataset, seed in jobs:
        expected = quick_run(dataset=dataset, seed=seed).values["sum_rate"].mean(1)
        np.testing.assert_allclose(found[dataset, seed], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("../a b.npy,../c.npy", ["p_path-a_b.npy.npz", "p_path-c.npy.npz"]),
        ("../a b.npy,../A_b.npy", ["p_1.npz", "p_2.npz"]),
        ("../missing.npy,../c.npy", ["p_path-c.npy.npz"]),
    ],
)
def test_a_sweeps_files_have_plain_and_distinct_names(command, monkeypatch, paths, names):
    for name in ("a b", "A_b", "c"):
        np.save(name, np.random.default_rng(0).normal(size=(200, 2, 4, 2)) @ [1, 1j])
    Path("work").mkdir()
    monkeypatch.chdir("work")
    run = command(
        "export", "p.npz", "-m", "dataset=file", f"dataset.path={paths}", "dataset.axes=[episode,user,antenna]"
    )
    assert (run.status, sorted(path.name for path in Path().iterdir())) == (int("missing" in paths), names)


def test_a_conjugated_answer_keeps_its_score_and_gets_a_note(command):
    command("export", "p.npz", *BOARD)
    wrong = numpy_answers()["F"].conj()
    answer(F=wrong)
    powers = abs(beambench.draw("rayleigh", task=QUICK).numpy() @ wrong) ** 2
    signal = powers.diagonal(0, -2, -1)
    earned = np.log2(1 + signal / (powers.sum(-1) - signal + np.array([1, 0.1])[:, None, None])).sum(-1)
    result = beambench.run({"name": "file", "path": "F.npz"}, metrics=[])
    np.testing.assert_allclose(result.values["sum_rate"], earned, rtol=1e-4)
    right = quick_run().values["sum_rate"].mean()
    note = f"note: The conjugate of F in F.npz would score {right:.3g} bit/s/Hz in place of {earned.mean():.3g},"
    run = ["run", "algo=file", "algo.path=F.npz", "metrics=[]"]
    assert (note in repr(result), note in command(*run).out, note in command(*run, "-m").err) == (True, True, True)


@pytest.mark.parametrize("ends", ["", "F", "W", "FW"])
def test_the_note_names_the_conjugated_ends_of_a_link(command, ends):
    command("export", "p.mat", "task=link", "task.episodes=10", "task.train_episodes=5", "task.snr_db=0")
    problems = loadmat("p.mat")
    left, _, right = np.linalg.svd(problems["H"].transpose(3, 2, 0, 1))
    best = {"F": right.conj().swapaxes(2, 3)[..., :2] / 2**0.5, "W": left[..., :2]}
    answers = {end: (x.conj() if end in ends else x).transpose(2, 3, 1, 0) for end, x in best.items()}
    savemat("F.mat", answers | {"id": problems["id"], "settings": problems["settings"]})
    notes = beambench.run({"name": "file", "path": "F.mat"}, metrics=[]).record.notes or []
    assert [note.partition(" in F.mat")[0] for note in notes] == [f"The conjugate of {' and '.join(ends)}"] * bool(ends)


def test_settings_come_back_in_a_v73_file(command):
    command("export", "p.npz", *BOARD)
    answers, settings = numpy_answers(), str(np.load("p.npz")["settings"])
    with h5py.File("F.mat", "w", userblock_size=512) as file:  # MATLAB writes the axes in reverse, and text as UTF-16
        file["F"] = np.ascontiguousarray(answers["F"].swapaxes(2, 3), complex).view([("real", float), ("imag", float)])
        file["id"], file["settings"] = answers["id"], np.frombuffer(settings.encode("utf-16-le"), "<u2")[:, None]
        for name, kind in {"F": "double", "id": "double", "settings": "char"}.items():
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        file["settings"].attrs["MATLAB_int_decode"] = 2
    with Path("F.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    result = beambench.run({"name": "file", "path": "F.mat"}, metrics=[])
    np.testing.assert_allclose(result.values["sum_rate"], quick_run().values["sum_rate"], rtol=1e-5)
