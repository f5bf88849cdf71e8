import time

from beambench.report.publish import write_pages
from beambench.results.record import Choice
from simulated import altered
from support import quick_run


def test_pages_of_2000_records(benchmark, tmp_path):
    """100 boards of 20 algorithms, with every metric at seven SNRs."""
    record = quick_run(task={"snr_db": [-10, -5, 0, 5, 10, 15, 20]}, metrics=None).record
    for board in range(100):
        dataset = record.header.dataset.model_copy(update={"title": f"d{board}", "identity": {"source": board}})
        for algo in range(20):
            altered(record, dataset=dataset, algo=Choice(name=f"a{algo}", settings={}, changed={})).save(tmp_path)
    start = time.process_time()
    assert benchmark.pedantic(write_pages, (tmp_path,)) == []
    benchmark.extra_info["cpu_seconds"] = time.process_time() - start
    assert len(list(tmp_path.glob("boards/*.md"))) == 100
