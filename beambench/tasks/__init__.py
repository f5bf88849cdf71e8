"""The tasks, each of which poses problems, hides the truth and checks answers."""

from beambench.tasks.downlink.exchange import problem_id
from beambench.tasks.downlink.link import LinkExamples
from beambench.tasks.tracking.clip import Clip
from beambench.tasks.tracking.trial import Track, TrackingTrial

__all__ = ["Clip", "LinkExamples", "Track", "TrackingTrial", "problem_id"]
