"""The parts of a scenario that are written over its features: `[[constraints]]`, `[signals]` and what is measured."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from steadyhold_core.expressions import Expression, ExpressionError, quoted
from steadyhold_scenarios.checking import BadValueError, bad_value, index_of
from steadyhold_scenarios.schema import ConstraintTable
from steadyhold_sim.angles import TURN
from steadyhold_sim.constraints import Avoid, Constraint, Holds, least_margin
from steadyhold_sim.goal import Region
from steadyhold_sim.world import LEAST_ALLOWED_STARTS

_SAMPLES = 4096
_LONGEST_NAME = 80


def read_signals(stated: Mapping[str, str], features: Sequence[str]) -> dict[str, Expression]:
    signals = {}
    for name, text in stated.items():
        if name in features:
            raise bad_value(f"signals.{name}", text, "has the name of a feature. Give it another.")
        with _naming(f"signals.{name}"):
            signals[name] = _parsed(text, features)
    return signals


def read_outputs(stated: Sequence[str], features: Sequence[str]) -> tuple[Expression, ...]:
    if len(set(stated)) < len(stated):
        raise bad_value("sensors.measures", stated, "should have each output once.")
    with _naming("sensors.measures"):
        return tuple(_parsed(quoted(text) if text in features else text, features) for text in stated)


def read_constraints(
    stated: Sequence[ConstraintTable], features: Sequence[str], region: Region
) -> tuple[Constraint, ...]:
    constraints = tuple(
        _constraint(f"constraints.{n}", entry, features, region) for n, entry in enumerate(stated)
    )
    if constraints:
        _check_room(constraints, region)
    return constraints


def _constraint(key: str, entry: ConstraintTable, features: Sequence[str], region: Region) -> Constraint:
    if entry.holds is not None and entry.avoid is None:
        with _naming(f"{key}.holds"):
            return Holds.of(entry.name or _short(entry.holds), _parsed(entry.holds, features), region)
    if entry.avoid is None or entry.holds is not None:
        raise BadValueError(
            f'{key}: give either holds = "{features[0]} <= 1", or avoid = {{ {features[0]} = [1, 2] }}.'
        )
    lower, upper = np.full(len(features), -np.inf), np.full(len(features), np.inf)
    for name, span in entry.avoid.items():
        column = index_of(f"{key}.avoid", name, features)
        if not (isinstance(span, tuple) and len(span) == 2 and span[0] < span[1] and np.isfinite(span).any()):
            raise bad_value(
                f"{key}.avoid.{name}",
                span,
                "should be [from, to], the lesser first. One of them may be infinite.",
            )
        if region.wraps[column] and span[1] - span[0] >= TURN:
            raise bad_value(f"{key}.avoid.{name}", span, "should be less than a turn wide, since it wraps.")
        lower[column], upper[column] = span
    spans = (
        f"{name} {lower[at]:g} to {upper[at]:g}" for at, name in enumerate(features) if name in entry.avoid
    )
    name = entry.name or _short(f"avoid {', '.join(spans)}")
    return Avoid(name, lower, upper, region.half_width, region.wraps & np.isfinite(lower))


def _check_room(constraints: tuple[Constraint, ...], region: Region) -> None:
    """Refuse constraints under which no run could start, or be held."""
    starts = region.spread_starts(_SAMPLES)
    held = np.vstack([region.target, region.spread(_SAMPLES, region.half_width)])
    boxes = [(starts, LEAST_ALLOWED_STARTS, "start box", "region.start_centre")]
    if not region.is_free.any():
        boxes.append((held, 1 / len(held), "stable region", "region.target"))
    for states, needed, box, key in boxes:
        if (share := np.mean(least_margin(constraints, region, states) >= 0)) < needed:
            worst = min(constraints, key=lambda each: np.mean(least_margin((each,), region, states) >= 0))
            found = (
                f"only {share:.1%} of the {box}, and {needed:.0%} is needed"
                if share
                else f"none of the {box}"
            )
            raise BadValueError(
                f"the constraints allow {found}. Most is ruled out by “{worst.name}”. "
                f"Check its sign and units, or move {key}."
            )


def _parsed(text: str, features: Sequence[str]) -> Expression:
    expression = Expression.parse(text, features)
    if not expression.columns:
        raise ExpressionError(text, f"uses no feature. Choose from: {', '.join(features)}.")
    return expression


def _short(text: str) -> str:
    return textwrap.shorten(text, _LONGEST_NAME, placeholder=" ...")


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except ExpressionError as error:
        raise bad_value(key, error.text, error.problem) from None
