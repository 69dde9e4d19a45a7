"""Closing a rule list's gaps in place: slivers between precedents that a rule with the wrong action fills.

Ordinary flight never goes there, but the worst disturbance does. A new fit would close these gaps too, and open
others elsewhere.
"""

import numpy as np

from steadyhold_controllers.synthesis.face_tuning import with_least_regret
from steadyhold_controllers.synthesis.judging import policy_of
from steadyhold_controllers.synthesis.regret import Visits, merged, sample_visits
from steadyhold_controllers.teacher.look_ahead import Teacher
from steadyhold_core.arrays import Floats
from steadyhold_recognizer.rules.boxes import Rule, readable_face
from steadyhold_recognizer.rules.room import is_correct
from steadyhold_recognizer.rules.rule_list import Recognizer

_FLIGHT_STATES = 12_000
_APART = 0.1  # This and the next are in half-widths.
_PATCH_SIZES = (0.8, 0.4, 0.2, 0.1, 0.05, 0.02)
_WORTH_A_CHANGE = 1e-3  # of the probes' regret


def probes_at(teacher: Teacher, states: Floats, steps: float) -> Visits:
    """Rate `states` as if a run spent `steps` among them. Far out every regret is larger, and matters less."""
    return Visits(
        states, teacher.action_values(states), steps / len(states) / _distance(teacher, states) ** 2
    )


def mended(
    teacher: Teacher,
    recognizer: Recognizer,
    probes: list[Visits],
    patches: int,
    least_gain: float | None = None,
) -> Recognizer:
    """Put up to `patches` rules over the worst gaps and tune all faces. The list stays correct.

    A change must save `least_gain`: by default, a small share of the last probes' regret.
    """
    flights = sample_visits(teacher, policy_of(teacher.world, recognizer), len(probes), _FLIGHT_STATES)
    if least_gain is None:
        least_gain = _WORTH_A_CHANGE * _regret(teacher, recognizer, probes[-1]).sum() / len(probes)
    for row in _worst_rows(teacher, recognizer, probes[-1], patches):
        recognizer = _patched(teacher, recognizer, probes[-1].states[row], probes[-1].values[row])
    visits = merged([flights, merged(probes)])
    return with_least_regret(recognizer, visits, teacher.world.action_names, least_gain)


def worst_decided(teacher: Teacher, recognizer: Recognizer, probes: Visits, count: int) -> Floats:
    """Up to `count` of the probes, apart from one another, for which the action is furthest from the best."""
    return probes.states[_worst_rows(teacher, recognizer, probes, count)]


def _worst_rows(teacher: Teacher, recognizer: Recognizer, probes: Visits, count: int) -> list[int]:
    regret = _regret(teacher, recognizer, probes)
    chosen: list[int] = []
    errors, apart = teacher.world.region.errors(probes.states), _APART * _distance(teacher, probes.states)
    while regret.max() > 0 and len(chosen) < count:
        chosen.append(worst := int(regret.argmax()))
        regret[np.abs(errors - errors[worst]).max(axis=1) < apart[worst]] = 0
    return chosen


def _patched(teacher: Teacher, recognizer: Recognizer, state: Floats, values: Floats) -> Recognizer:
    """Give the action of least `values` in a box about `state`, just ahead of the rule that fires there."""
    world, rules, (least, most) = teacher.world, recognizer.rules, recognizer.range
    position = int(recognizer.rule_of(state[None])[0])
    ranked = (world.action_names[action] for action in values.argsort())
    action = next(name for name in ranked if name in recognizer.labels)
    for size in _PATCH_SIZES:
        reach = size * world.region.half_width * _distance(teacher, state[None])
        lower = np.maximum(list(map(readable_face, state - 2 * reach, state)), rules[position].lower)
        upper = np.minimum(list(map(readable_face, state, state + 2 * reach)), rules[position].upper)
        if (lower >= most).any() or (upper < least).any():
            break
        patch = Rule(np.where(lower < least, -np.inf, lower), np.where(upper >= most, np.inf, upper), action)
        if is_correct(patched := recognizer.with_rules([*rules[:position], patch, *rules[position:]])):
            return patched
    return recognizer


def _regret(teacher: Teacher, recognizer: Recognizer, probes: Visits) -> Floats:
    return probes.regret_of(recognizer, teacher.world.action_names, teacher.near_best(probes.values))


def _distance(teacher: Teacher, states: Floats) -> Floats:
    return np.asarray(np.maximum(np.abs(teacher.world.region.errors(states)).max(axis=1), 1.0))
