"""What `infer` and `most_probable` share under a time limit: each tries an exact method first, and then others."""

from ..core.evidence import Evidence
from ..core.packing import Packed
from ..runtime.threads import thread_count
from ..runtime.timing import clock
from .exact.planning import MAX_WORK, PlanOptions

# Cautious rates, used only to choose what to try. The clock decides when to stop.
MULTIPLICATIONS_PER_SECOND = 6.4e8  # on each core


class TimedSearch:
    """A model, its evidence, and the time at which an answer is due."""

    def __init__(self, packed: Packed, evidence: Evidence, end: float) -> None:
        self.packed, self.evidence, self.end = packed, evidence, end

    def left(self) -> float:
        return max(self.end - clock(), 0.0)

    def after(self, share: float) -> float:
        """Return the time at which this share of what is left will have gone."""
        return clock() + share * self.left()

    def exact_options(self, options: PlanOptions, share: float) -> PlanOptions:
        """Return the options for an exact method that may take this share of the time left."""
        work = MULTIPLICATIONS_PER_SECOND * min(thread_count(), 8) * share * self.left() + 1e6
        return {
            **options,
            "deadline": self.after(share) + 0.05,
            "max_work": min(work, options.get("max_work", MAX_WORK)),
        }
