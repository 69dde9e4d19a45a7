"""What a scenario's rules may speak of: the features that are seen, and signals of them."""

import re
from collections.abc import Iterator
from contextlib import suppress

from steadyhold.design.estimation import designed
from steadyhold_controllers.seen_space import SeenSpace
from steadyhold_controllers.synthesis.drafting import Vocabulary
from steadyhold_core.errors import InputError
from steadyhold_recognizer.signals import Signal, parse_signal
from steadyhold_scenarios.scenario import Scenario


def vocabulary(scenario: Scenario) -> Vocabulary:
    space = SeenSpace.of(scenario, designed(scenario).world.estimator)
    signals = stated_signals(scenario, space.names)
    if scenario.spec.synthesis.learn_signals:
        signals += tuple(_constraint_gaps(scenario, space.names))
    return Vocabulary(space.names, space.units, scenario.input_names, signals)


def stated_signals(scenario: Scenario, columns: tuple[str, ...]) -> tuple[Signal, ...]:
    return tuple(
        parse_signal(name, expression.text, columns) for name, expression in scenario.signals.items()
    )


def _constraint_gaps(scenario: Scenario, columns: tuple[str, ...]) -> Iterator[Signal]:
    """Rules can keep to a curved constraint only if they may test the gap between its two sides."""
    for count, stated in enumerate(scenario.spec.constraints, 1):
        # A signal is stored and shown as text, so the user's own is reused.
        name, sides = f"room{count}", re.split("[<>]=?", stated.holds or "")
        if len(sides) == 2 and name not in (*columns, *scenario.signals):
            larger, smaller = sides if ">" in str(stated.holds) else sides[::-1]
            with suppress(InputError):  # Its one comparison may be inside a call.
                yield parse_signal(name, f"{larger.strip()} - ({smaller.strip()})", columns)
