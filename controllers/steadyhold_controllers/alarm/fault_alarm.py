"""The fault alarm: it watches one thruster's residual, and hands over to a recognizer made without it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyhold_controllers.rule_list_policy import decide_by_rules, rule_list_policy
from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.jit.kernels import kernel
from steadyhold_core.settings import whole
from steadyhold_recognizer import storage
from steadyhold_recognizer.methods.game.saddle import Range, Saddle, saddle_point
from steadyhold_recognizer.methods.templates.monomials import add_polynomials
from steadyhold_recognizer.names import Actions, feature_columns
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.stored_arrays import damaged, read_arrays, whole_numbers
from steadyhold_sim.loop.policy import Policy, first_rows


class _AlarmMemory(NamedTuple):
    points: int  # The features' errors, in envelopes
    windows: int = 1
    alarms: int = 1
    steps_degraded: int = 1
    streak: int = 1  # Alarms in a row
    evidence: int = 1  # This and the next are the open window's sums.
    weight: int = 1
    is_judged: int = 1
    expected: int = 1
    powers: int = 4  # The sums of the first four powers of all windows' losses
    rules: int = 1  # The rule lists' own memory


class Residual(NamedTuple):
    """What a step should do to one combination of the features, in units of the thruster's weakest firing."""

    target: Floats
    envelope: Floats
    reading: Floats  # The weights of the features' errors, in envelopes, in that combination
    exponents: Integers
    drift: Floats  # Its value after an idle step, as one polynomial of the errors before
    push: Floats  # What each action adds to it
    firing: Floats  # What each action asks of the watched thruster


_RESIDUAL_AXES = {
    **dict.fromkeys(("target", "envelope", "reading"), ("features",)),
    "exponents": ("terms", "features"),
    "drift": ("one", "terms"),
    **dict.fromkeys(("push", "firing"), ("actions",)),
}


@dataclass(frozen=True)
class Game:
    """The ranges of the mean and the variance of a window's estimate of the thrust lost."""

    healthy_means: Range
    faulty_means: Range
    healthy_variances: Range
    faulty_variances: Range
    prior: float
    """The share of windows taken to be healthy."""

    def solve(self) -> Saddle:
        return saddle_point(*vars(self).values())


class _AlarmTables(NamedTuple):
    rows: _AlarmMemory
    nominal: Any
    degraded: Any
    residual: Residual
    threshold: float
    window: float
    confirm: float


@dataclass(frozen=True, eq=False)
class FaultAlarm:
    """Runs `nominal` until `confirm` windows in a row raise the alarm, and `degraded` from then on."""

    kind = "alarm"

    actuator: str
    actions: tuple[str, ...]
    loss: Range
    window: int
    confirm: int
    game: Game
    residual: Residual
    nominal: Recognizer
    degraded: Recognizer

    @property
    def threshold(self) -> float:
        """A window raises the alarm if it finds more than this share of the thrust lost."""
        return self.game.solve().threshold

    @property
    def bound(self) -> float:
        """A window's prior-weighted error is at most this, if its residual is Gaussian within the game's ranges."""
        return self.game.solve().value

    def __str__(self) -> str:
        return (
            f"Watches {self.actuator}, in windows worth {self.window} of its weakest firings.\n"
            f"A window raises the alarm above {self.threshold:.1%} of thrust lost; "
            f"its worst-case error is {self.bound:.3g}.\n"
            f"After {self.confirm} in a row, {len(self.degraded.rules)} rules made without {self.actuator} "
            f"take over from the usual {len(self.nominal.rules)}."
        )

    def policy(self, features: Sequence[str], actions: Actions) -> Policy:
        if tuple(actions) != self.actions or len(features) != len(self.residual.target):
            raise InputError(
                f"This alarm was made for another scenario, with {len(self.residual.target)} features and the "
                f"actions {', '.join(self.actions)}. Make one for this scenario with `steadyhold alarm`."
            )
        own = self.nominal.feature_names
        if feature_columns(own, features, "This alarm") != list(range(len(features))):
            raise InputError(
                f"This alarm's model of the plant has the features in the order {', '.join(own)}, and the "
                f"scenario has {', '.join(features)}. Make one for this scenario with `steadyhold alarm`."
            )
        usual, spare = (rule_list_policy(model, features, actions) for model in (self.nominal, self.degraded))
        return watching(usual, spare, self.residual, self.threshold, self.window, self.confirm)

    def save(self, path: PathLike) -> None:
        storage.save(path, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        parts = {
            "actions": list(self.actions),
            "loss": list(self.loss),
            "game": asdict(self.game),
            "residual": {name: array.tolist() for name, array in self.residual._asdict().items()},
            "nominal": self.nominal.to_dict(),
            "degraded": self.degraded.to_dict(),
        }
        return storage.header(self.kind) | vars(self) | parts

    @classmethod
    def from_dict(cls, document: Any) -> "FaultAlarm":
        storage.kind_of(document, [cls.kind])
        try:
            actions, game = tuple(map(str, document["actions"])), Game(**document["game"])
            game.solve()
            arrays: Any = read_arrays(
                document["residual"], _RESIDUAL_AXES, {"one": 1, "actions": len(actions)}
            )
            arrays["exponents"] = whole_numbers("exponents", arrays["exponents"], 0, 20)
            window, confirm = (whole(name, document[name], 1) for name in ("window", "confirm"))
            nominal, degraded = document["nominal"], document["degraded"]
            least, most = map(float, document["loss"])
            actuator = str(document["actuator"])
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(error) from error
        rules = map(Recognizer.from_dict, (nominal, degraded))
        return cls(actuator, actions, (least, most), window, confirm, game, Residual(**arrays), *rules)


def watching(
    nominal: Policy, degraded: Policy, residual: Residual, threshold: float, window: int, confirm: float
) -> Policy:
    """The alarm round two rule lists' policies. With an infinite `confirm` it only counts."""
    memory = _AlarmMemory(points=len(residual.target), rules=max(nominal.memory_rows, degraded.memory_rows))
    settings = threshold, float(window), float(confirm)
    tables = _AlarmTables(first_rows(memory), nominal.params, degraded.params, residual, *settings)
    return Policy(_decide, tables, memory._asdict(), ("windows", "alarms", "steps_degraded"))


@kernel
def _decide(alarm: _AlarmTables, memory: Floats, measured: Floats, action: Indices) -> None:
    model, rows, lanes, switched = alarm.residual, alarm.rows, len(action), 0
    points, of_rules = memory[rows.points : rows.points + len(measured)], memory[rows.rules :]
    evidence, weight, expected = memory[rows.evidence], memory[rows.weight], memory[rows.expected]
    streak, is_judged, degraded = memory[rows.streak], memory[rows.is_judged], memory[rows.steps_degraded]
    for lane in range(lanes):
        observed, in_envelope = 0.0, True
        for feature in range(len(points)):
            error = (measured[feature, lane] - model.target[feature]) / model.envelope[feature]
            points[feature, lane] = error
            observed += model.reading[feature] * error
            in_envelope &= abs(error) <= 1.0
        firing = model.firing[action[lane]]
        if firing != 0.0 and is_judged[lane] and observed == observed:
            # Least squares: a strong firing says more about the share lost, and fills the window sooner.
            evidence[lane] += firing * (expected[lane] + model.push[action[lane]] - observed)
            weight[lane] += firing * firing
        if weight[lane] >= alarm.window:
            loss = evidence[lane] / weight[lane]
            memory[rows.windows, lane] += 1.0
            for power in range(4):
                memory[rows.powers + power, lane] += loss ** (power + 1)
            memory[rows.alarms, lane] += loss > alarm.threshold
            streak[lane] = streak[lane] + 1.0 if loss > alarm.threshold else 0.0
            evidence[lane] = weight[lane] = 0.0
        has_switched = streak[lane] >= alarm.confirm
        degraded[lane] += has_switched
        is_judged[lane] = in_envelope and not has_switched  # The model holds only in the envelope.
        expected[lane] = 0.0
        switched += has_switched
    add_polynomials(model.exponents, model.drift, points, memory[rows.expected : rows.expected + 1])
    decide_by_rules(alarm.nominal, of_rules, measured, action)
    if switched:
        other = np.empty_like(action)
        decide_by_rules(alarm.degraded, of_rules, measured, other)
        for lane in range(lanes):
            if degraded[lane]:
                action[lane] = other[lane]
