"""A scenario's `[[requirements]]`, and the verdict on each over one run or many."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyhold_core.arrays import Flags
from steadyhold_scenarios import schema
from steadyhold_scenarios.checking import BadValueError, index_of
from steadyhold_sim.constraints import Constraint
from steadyhold_sim.goal import Limit
from steadyhold_sim.metrics.margins import is_margin_name, margin_name
from steadyhold_sim.metrics.setpoints import change_names
from steadyhold_sim.metrics.tallied import METRIC_UNITS

_OF_SPENDING = ("cost", "impulse", "propellant", "switches")
_FROM_SETTLE_ON = ("held", "peak_error", "rms_error")


@dataclass(frozen=True)
class Verdict:
    name: str
    metric: str
    at_most: bool
    limit: float
    measured: float
    """The value that the required share of runs reached. NaN if they have none, as when they never settle."""
    share_required: float
    share_met: float
    passed: bool
    judged: bool = True
    """False if the runs end too soon to tell. It has then not passed."""

    @property
    def margin(self) -> float:
        """How far inside the limit the measured value is; negative outside."""
        return self.limit - self.measured if self.at_most else self.measured - self.limit


@dataclass(frozen=True)
class Requirement:
    """`metric` is at most, or else at least, `limit` in `share_of_runs` of the runs."""

    name: str
    metric: str
    at_most: bool
    limit: float
    share_of_runs: float
    after: float = 0.0
    """The time from which the metric is taken."""

    @property
    def is_on_the_state(self) -> bool:
        """Whether it says where the state must be. A constraint says only where it must not."""
        return self.metric not in (*_OF_SPENDING, "least_margin") and not is_margin_name(self.metric)

    def asks_the_same_as(self, other: "Requirement") -> bool:
        return replace(self, name=other.name) == other

    def met(self, metrics: Mapping[str, Any]) -> Flags:
        """Which runs meet the limit."""
        return np.asarray(self._excess(metrics) <= 0)

    def judge(self, metrics: Mapping[str, Any]) -> Verdict:
        excess = self._excess(metrics)
        needed = max(math.ceil(round(self.share_of_runs * len(excess), 6)), 1)
        deciding = np.argpartition(excess, needed - 1)[needed - 1]
        has_value = excess[deciding] < np.inf
        measured = float(np.atleast_1d(metrics[self.metric])[deciding]) if has_value else math.nan
        met, passed = float(np.mean(excess <= 0)), bool(excess[deciding] <= 0)
        return Verdict(
            self.name, self.metric, self.at_most, self.limit, measured, self.share_of_runs, met, passed
        )

    def _excess(self, metrics: Mapping[str, Any]) -> Any:
        values = np.atleast_1d(metrics[self.metric]).astype(float)
        excess = values - self.limit if self.at_most else self.limit - values
        if self.metric != "diverged":  # A run that diverged early must not pass for having spent little.
            excess[np.atleast_1d(metrics["diverged"])] = np.inf
        return np.where(np.isnan(excess), np.inf, excess)


def read_requirements(
    stated: Sequence[schema.RequirementTable],
    features: Sequence[str],
    settle: float,
    constraints: Sequence[Constraint],
    changes_of_target: int,
) -> tuple[tuple[Requirement, ...], tuple[Limit, ...]]:
    """The requirements, and the limits on features that the loop must tally for them.

    Every run must keep each constraint, unless a requirement on `least_margin` says what is asked of them.
    """
    requirements: list[Requirement] = []
    limits: list[Limit] = []
    for number, entry in enumerate(stated):
        key, share, given = f"requirements.{number}", entry.share_of_runs, entry.model_fields_set
        if entry.feature is not None and entry.max is not None and not {"metric", "min"} & given:
            after = settle if entry.after is None else entry.after
            share_of_time = entry.share_of_time or 1.0
            metric = f"time_within_{len(limits) + 1}_{entry.feature}"
            limits.append(
                Limit(metric, index_of(f"{key}.feature", entry.feature, features), entry.max, after)
            )
            name = f"{entry.feature} error ≤ {entry.max:g} for {100 * share_of_time:g}% of the time from {after:g} s"
            requirements.append(Requirement(entry.name or name, metric, False, share_of_time, share, after))
        elif entry.metric is not None and not {"feature", "after", "share_of_time"} & given:
            metric = entry.metric
            more = [*(["least_margin"] if constraints else []), *change_names(changes_of_target)]
            index_of(f"{key}.metric", metric, [*METRIC_UNITS, *more])
            bounds = [
                (at_most, limit)
                for at_most, limit in ((False, entry.min), (True, entry.max))
                if limit is not None
            ]
            if not bounds and metric != "held":
                raise BadValueError(f"{key}: give {metric} a max or a min.")
            after = settle if metric in _FROM_SETTLE_ON else 0.0
            for at_most, limit in bounds or [(False, 1.0)]:
                name = f"{metric} {'≤' if at_most else '≥'} {limit:g}" if bounds else metric
                requirements.append(Requirement(entry.name or name, metric, at_most, limit, share, after))
        else:
            raise BadValueError(
                f"{key}: give either a metric with max or min, or a feature with max "
                "(and, if wanted, after and share_of_time)."
            )
    if all(requirement.metric != "least_margin" for requirement in requirements):
        requirements += [
            Requirement(f"constraint: {constraint.name}", margin_name(place), False, 0.0, 1.0)
            for place, constraint in enumerate(constraints)
        ]
    return tuple(requirements), tuple(limits)
