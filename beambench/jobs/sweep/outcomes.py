"""How jobs end, and the running account that the user sees."""

import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from beambench.common.files import write_atomically

_POLL_SECONDS = 0.2


class Outcome(BaseModel):
    status: Literal["ran", "already done", "skipped", "failed"]
    detail: str  # the headline score, or the reason
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    record: Path | None = None

    @classmethod
    def of_death(cls, status: int | None) -> Self:
        reason = "it exited, crashed or ran out of memory. Run it by itself to see which."
        return cls(status="failed", detail=f"Its process died with status {status}: {reason}")

    def post(self, folder: Path, index: int) -> None:
        """Files are the one way back that every launcher has while it runs."""
        write_atomically(folder / f"{index}.json", self.model_dump_json().encode())


@dataclass
class Summary:
    labels: list[str]
    outcomes: dict[int, Outcome] = field(default_factory=dict)

    @property
    def pending(self) -> list[int]:
        return [index for index in range(len(self.labels)) if index not in self.outcomes]

    def add(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = outcome
        score = f": {outcome.detail}" if outcome.status in ("ran", "already done") else ""
        status = f"{outcome.seconds:.1f} s" if outcome.status == "ran" else outcome.status
        print(f"[{len(self.outcomes)}/{len(self.labels)}] {self.labels[index]}{score} ({status})", flush=True)

    @contextmanager
    def watching(self, folder: Path) -> Iterator[None]:
        """Add the outcomes that jobs post in `folder`, as they come."""
        stop = threading.Event()

        def collect() -> None:
            for index in sorted({int(path.stem) for path in folder.glob("*.json")} - self.outcomes.keys()):
                self.add(index, Outcome.model_validate_json((folder / f"{index}.json").read_bytes()))

        def poll() -> None:
            while not stop.wait(_POLL_SECONDS):
                collect()

        thread = threading.Thread(target=poll)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            collect()

    def summarise(self) -> int:
        """Returns the exit status: 1 if a job failed or all were skipped."""
        counts = Counter(outcome.status for _, outcome in sorted(self.outcomes.items()))
        print("\n" + ", ".join(f"{count} {status}" for status, count in counts.items()), flush=True)
        for note in dict.fromkeys(note for outcome in self.outcomes.values() for note in outcome.notes):
            print(f"note: {note}", file=sys.stderr)
        reasons = defaultdict(list)
        for index, outcome in sorted(self.outcomes.items()):
            if outcome.status in ("skipped", "failed"):
                reasons[outcome.status, outcome.detail].append(self.labels[index])
        for (status, reason), labels in reasons.items():
            print(f"{status}: {'; '.join(labels)}: {reason}", file=sys.stderr)
        return int(counts["failed"] > 0 or counts["skipped"] == len(self.outcomes))
