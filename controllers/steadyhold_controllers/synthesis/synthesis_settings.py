"""All that can be set in a synthesis. A scenario's `[synthesis]` table has the first group."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SynthesisSettings:
    seed: int = 0
    margin: float = 0.1
    """The size of the guard cubes, as in `Recognizer`."""
    admitted: float = 0.4
    """The share of the actions other than its best that a precedent admits on average. It sets the tolerance."""
    most_rules: int | None = None
    learn_signals: bool = True

    rounds: int = 16
    patience: int = 3
    """It stops when a list passes and so many rounds find no better one."""
    proofs: int = 8
    """The most lists that are given to a verifier."""
    runs: int = 4096
    """A list passes only if it holds so many design runs."""
    visits: int = 5000
    """The states that a round adds from its own runs. Half as many are probes, and half as many from lost runs."""
    tries: int = 90
    """New rules tried in one pass of the local search."""
    rule_price: float = 0.01
    """The share of the cost that a rule must save in the first round."""
    size_for_cost: float = 30.0
    """If no list meets the goal, 1% more cost is as bad as so many percent more rules."""
