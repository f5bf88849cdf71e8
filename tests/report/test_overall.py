"""Overall rankings: the published benchmarks, and those of a user's own boards."""

from pathlib import Path

import numpy as np
import pytest

from beambench.report import markdown, text
from beambench.results.board import boards
from beambench.results.overall import BENCHMARKS, rankings
from beambench.results.record import load_folder
from beambench_channels import beambench_channel_sources
from simulated import altered, simulated

LEVEL = np.array([-0.1, 0.1] * 5)
PRECODING_1, PRECODING_2 = (benchmark for benchmark in BENCHMARKS if benchmark.task == "precoding")


def run(algo, dataset, rate=1, identity=None, hardware="digital", **task):
    record = simulated(rate + LEVEL, algo, dataset, task, hardware=hardware)
    identity = {"source": dataset, **(identity or {})}
    return altered(record, dataset=record.header.dataset.model_copy(update={"identity": identity}))


def on_benchmark(benchmark, algo, rate):
    records = [run(algo, name, rate, identity) for name, identity in benchmark.datasets.items()]
    task = records[0].header.task
    task = task.model_copy(update={"settings": task.settings | benchmark.settings, "changed": benchmark.settings})
    return [altered(record, task=task) for record in records]


def standings(records):
    """For each ranking, its benchmark, its boards' ids, and each algorithm's mean from the best down."""
    found = []
    for ranked in rankings(boards(records)):
        pairs = zip(ranked.ranking.entries, ranked.ranking.estimates, strict=True)
        means = [(entry[0].label, round(mean.value, 6)) for entry, mean in pairs]
        found.append((ranked.benchmark, {board.id for board in ranked.boards}, means))
    return found


def own_folder():
    return [run("a", "x", 1), run("a", "y", 7), run("b", "x", 3), run("b", "y", 4)]


def test_a_ranking_holds_one_class_and_size_and_only_those_on_all_its_boards():
    records = [*own_folder(), run("once", "x", 9), run("hybrid", "x", hardware="fully_connected")]
    assert [means for *_, means in standings(records)] == [[("a", 4), ("b", 3.5)], [("hybrid", 1)]]
    found = boards([*records, run("large", "x", antennas=64)])
    assert list(text.sections(found)) == ["Precoding, 8 antennas", "Precoding, 64 antennas"]
    assert "Not ranked, since not run on y: once." in markdown.pages(found)[markdown.INDEX]


@pytest.mark.parametrize("datasets", ["x", "xy"])
@pytest.mark.parametrize(
    "change",
    [{"csi_nmse": 0.1}, {"episodes": 5}, {"episodes": 5000}, {"train_episodes": 5000}, {"identity": {"paths": 1}}],
)
def test_no_ablation_displaces_a_ranking_however_many_its_rows(change, datasets):
    [before] = standings(own_folder())
    ablation = [run(algo, dataset, 9, **change) for algo in "bcdef" for dataset in datasets]
    assert before in standings([*own_folder(), *ablation])


def test_each_length_of_slot_has_its_ranking_though_carriers_differ_in_theirs():
    usual = [run("a", "x", 1, slot_ms=0.125), run("a", "y", 3, slot_ms=0.008)]
    longer = [run("a", dataset, 9, slot_ms=1) for dataset in "xy"]
    assert sorted(means for *_, means in standings(usual + longer)) == [[("a", 2)], [("a", 9)]]


def test_a_benchmark_is_ranked_on_its_own_boards_and_versions():
    old, new = on_benchmark(PRECODING_1, "a", 1), on_benchmark(PRECODING_2, "a", 1)
    assert [benchmark for benchmark, *_ in standings(old)] == [PRECODING_1]
    assert [(benchmark, len(ids)) for benchmark, ids, _ in standings(old + new)] == [(PRECODING_2, 8), (PRECODING_1, 8)]
    assert "### Digital, classic precoding (version 2), 4 users" in markdown.pages(boards(new))[markdown.INDEX]


def test_some_of_a_benchmarks_boards_are_ranked_but_not_under_its_name():
    [(benchmark, ids, _)] = standings(on_benchmark(PRECODING_2, "a", 1)[1:])
    assert (benchmark, len(ids)) == (None, 7)


def test_released_records_belong_to_version_1_alone():
    released = boards(load_folder(Path(__file__).parent / "superseded")[0])
    assert [[each for each in BENCHMARKS if each.includes(board)] for board in released] == [[PRECODING_1]] * 2


@pytest.mark.parametrize("benchmark_name", sorted({benchmark.name for benchmark in BENCHMARKS}))
def test_the_newest_version_of_a_benchmark_names_todays_datasets(benchmark_name):
    newest = max((each for each in BENCHMARKS if each.name == benchmark_name), key=lambda each: each.version)
    today = {name: beambench_channel_sources()[name].version for name in newest.datasets}
    assert {name: rest["version"] for name, rest in newest.datasets.items()} == today, "add to benchmarks.yaml"


def test_the_published_records_complete_every_benchmark():
    published = boards(load_folder(Path(__file__).parents[2] / "leaderboard")[0])
    complete = {each.name for each in BENCHMARKS if sum(map(each.includes, published)) == len(each.datasets)}
    assert complete == {each.name for each in BENCHMARKS}
