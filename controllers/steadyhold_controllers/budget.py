"""How much work a design may take. Callers say what they would like, and the budget says what they get."""

from dataclasses import dataclass
from typing import Self

from steadyhold_core.threads import core_count
from steadyhold_sim.world import World

_MOST_THREADS = 4  # The Python between kernels holds the GIL, so more would mostly wait.


@dataclass(frozen=True)
class Budget:
    """No result depends on `threads`."""

    share: float = 1.0
    """Of the full effort, in samples, rounds and the like."""
    most_runs: int | None = None
    """In one Monte Carlo estimate."""
    most_steps: int | None = None
    """Of all its runs together."""
    threads: int = 1

    @classmethod
    def of(cls, world: World) -> Self:
        """A plant that runs as plain Python is slow, holds the GIL, and may not be safe to share."""
        if world.is_compiled:
            return cls(threads=min(core_count(), _MOST_THREADS))
        if world.is_batched:  # A call costs much the same for one run as for hundreds.
            return cls(share=0.25, most_runs=512, most_steps=2_000_000)
        return cls(share=0.1, most_runs=4, most_steps=24_000)

    @property
    def is_full(self) -> bool:
        """Whether there is time for work that can be left out."""
        return self.share >= 1

    def scaled(self, wanted: int, least: int = 1) -> int:
        return max(round(wanted * self.share), least)

    def steps(self, compiled: int) -> int:
        """How many steps of the plant to simulate in all."""
        return min(compiled, self.most_steps or compiled)

    def runs(self, wanted: int) -> int:
        return min(wanted, self.most_runs or wanted)
