"""What passes between a sweep's processes: an order for each job, and its result."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from beambench.results.record import Record


class Order(BaseModel):
    config: dict[str, Any]
    time_limit: float | None = None
    resume: bool = False  # whether a record that is already there will do
    built_in: bool = False  # whether it runs beambench's own code alone
    trial: bool = False  # whether it is scored on validation channels, with no record
    channels: Path | None = None  # where the sweep's jobs share what they draw


class JobResult(BaseModel):
    status: Literal["ran", "already done", "skipped", "failed"]
    reason: str = ""  # why it was skipped or failed
    record: Record | None = None
    path: Path | None = None  # of the record
    validation_headline: float | None = None  # of a trial
    seconds: float = 0.0

    @classmethod
    def failure(cls, reason: str) -> Self:
        return cls(status="failed", reason=reason)

    @classmethod
    def death(cls, status: int | None) -> Self:
        causes = "it exited, crashed or ran out of memory. Run it by itself to see which."
        return cls.failure(f"Its process died with status {status}: {causes}")
