"""The keys of a scenario file and the values that each may take. docs/keys.md says what they mean."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator

VERSION = 1
MOST_FEATURES = 32
MOST_ACTIONS = 256
MOST_CONSTRAINTS = 64


def _numbers(allowed: Callable[[float], bool], wanted: str, *, or_inf: bool = False) -> PlainValidator:
    def is_number(item: Any) -> bool:
        return type(item) in (int, float) and (abs(item) < 1e150 or (or_inf and abs(item) == math.inf))

    def check(value: Any) -> float | tuple[float, ...]:
        items = value if isinstance(value, list) else [value]
        if not items or not all(map(is_number, items)):
            number = "a number, inf," if or_inf else "a finite number"
            raise ValueError(f"should be {number} or a flat list of them, with no quotes or units")
        if not all(map(allowed, items)):
            raise ValueError(f"should be {wanted}")
        return tuple(map(float, value)) if isinstance(value, list) else float(value)

    return PlainValidator(check)


def _levels(value: Any) -> tuple[float, ...] | dict[str, float]:
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    are_numbers = items and all(type(item) in (int, float) and abs(item) < 1e150 for item in items)
    if not are_numbers or (isinstance(value, dict) and set(value) != {"min", "max"}):
        raise ValueError("should be levels, such as [-1, 0, 1], or a range, such as { min = 0, max = 100 }")
    if isinstance(value, dict):
        if value["min"] >= value["max"]:
            raise ValueError("should have a min below its max")
        return {end: float(value[end]) for end in ("min", "max")}
    if len(set(map(float, items))) < len(items):
        raise ValueError("should have each level once")
    return tuple(map(float, items))


def _parameter(value: Any) -> Any:
    numbers: Any = _numbers(math.isfinite, "finite").func
    if not (isinstance(value, list) and value and all(isinstance(row, list) for row in value)):
        return numbers(value)
    if len(set(map(len, value))) > 1:
        raise ValueError("should have as many numbers in each row")
    return tuple(map(numbers, value))


Parameter = Annotated[float | tuple[Any, ...], PlainValidator(_parameter)]
"""A number, a list of them, or a matrix as a list of rows."""
Levels = Annotated[tuple[float, ...] | dict[str, float], PlainValidator(_levels)]

# One number for all features (or inputs), or a list with one for each.
Numbers = Annotated[float | tuple[float, ...], _numbers(math.isfinite, "finite")]
Sizes = Annotated[float | tuple[float, ...], _numbers(lambda size: size >= 0, "zero or more")]
Widths = Annotated[float | tuple[float, ...], _numbers(lambda width: width > 1e-150, "greater than 0")]
OpenWidths = Annotated[
    float | tuple[float, ...], _numbers(lambda width: width > 1e-150, "greater than 0", or_inf=True)
]
Fractions = Annotated[float | tuple[float, ...], _numbers(lambda part: 0 <= part < 1, "from 0 to below 1")]
Span = Annotated[float | tuple[float, ...], _numbers(lambda _: True, "", or_inf=True)]

Size = Annotated[float, Field(ge=0, le=1e150)]
Positive = Annotated[float, Field(gt=0, le=1e150)]
Share = Annotated[float, Field(gt=0, le=1)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class StrictTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


class PlantTable(StrictTable):
    """Every key but `model` is a parameter of the plant."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Parameter] = Field(init=False)
    model: Name


class FeaturesTable(StrictTable):
    names: list[Name] | None = None
    units: list[str] | None = None


class RegionTable(StrictTable):
    target: Annotated[list[float], Field(min_length=1, max_length=MOST_FEATURES)]
    half_width: OpenWidths
    start: Sizes
    start_centre: Numbers | None = None
    envelope: Widths | None = None
    abort: OpenWidths | None = None
    settle: Positive
    dwell: Size | None = None
    wraps: list[Name] = []


class CostTable(StrictTable):
    impulse: Sizes = 1.0
    effort: Sizes = 0.5
    error: Sizes = 0.03
    edge: Sizes = 0.6
    edge_from: Sizes = 0.5
    rest: Numbers = 0.0
    switch: Sizes = 0.0


class NoiseTable(StrictTable):
    uniform: Sizes = 0.0
    gaussian: Sizes = 0.0


class DisturbanceTable(NoiseTable):
    constant: Sizes = 0.0


class SensorsTable(NoiseTable):
    measures: Annotated[list[str], Field(min_length=1, max_length=MOST_FEATURES)] | None = None
    period: Positive | None = None
    bias: Numbers = 0.0
    drift: Numbers = 0.0
    random_walk: Sizes = 0.0
    quantum: Sizes = 0.0
    delay: Size = 0.0


class ActuatorsTable(StrictTable):
    names: list[Name] | None = None
    wheels: list[Name] | None = None
    gain: Numbers = 1.0
    thrust_error: Fractions = 0.0
    lag: Sizes = 0.0
    delay: Size = 0.0
    dwell: Sizes = 0.0
    minimum_impulse: Sizes = 0.0
    arm: Positive = 1.0
    specific_impulse: Positive = 220.0


class Event(StrictTable):
    time: Size
    kind: Literal[
        "kick",
        "dead",
        "stuck",
        "frozen",
        "seized",
        "set",
        "noise",
        "disturbance",
        "override",
        "release",
        "correct",
        "weak",
        "target",
    ]
    target: Numbers | None = None
    change: Numbers | None = None
    actuator: Name | None = None
    feature: Name | None = None
    parameter: Name | None = None
    action: Name | None = None
    value: Parameter | None = None
    factor: Size | None = None


class RequirementTable(StrictTable):
    name: Name | None = None
    metric: Name | None = None
    feature: Name | None = None
    max: float | None = None
    min: float | None = None
    after: Size | None = None
    share_of_time: Share | None = None
    share_of_runs: Share = 1.0


class ConstraintTable(StrictTable):
    name: Name | None = None
    holds: str | None = None
    avoid: Annotated[dict[Name, Span], Field(min_length=1)] | None = None


class EstimatorTable(StrictTable):
    enabled: bool | None = None
    load: bool | None = None
    model_error: Annotated[float, Field(ge=0, le=1e6)] | None = None


class TeacherTable(StrictTable):
    discount: Annotated[float, Field(gt=0, lt=1)] | None = None
    nodes: Annotated[int, Field(ge=5, le=2001)] | None = None
    horizon: Annotated[int, Field(ge=1, le=3)] | None = None


class SynthesisTable(StrictTable):
    precedents: Annotated[int, Field(ge=10, le=100_000)] = 1000
    margin: Annotated[float, Field(ge=0, lt=1)] = 0.1
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    duration: Positive | None = None
    closed_loop: bool = True
    near_best: bool = True
    provable: bool = False
    most_rules: Annotated[int, Field(ge=1)] | None = None
    rules: Annotated[int, Field(ge=1, le=1000)] | None = None
    admitted: Annotated[float, Field(ge=0, le=0.7)] = 0.4
    learn_signals: bool = True
    table: str | None = None
    action_column: Name | None = None


class PartitionsTable(StrictTable):
    trees: Annotated[int, Field(ge=1, le=10_000)] = 50
    algorithm: Literal["A", "B"] = "A"
    balanced: bool = False


class PotentialTable(StrictTable):
    beta: Positive | None = None
    passes: Annotated[int, Field(ge=1)] = 200


class TemplateTable(StrictTable):
    degree: Annotated[int, Field(ge=1, le=20)] = 3
    terms: Annotated[int, Field(ge=1, le=1000)] = 5
    allowance: Annotated[int, Field(ge=0)] | None = None
    ordered: bool = True


class AlarmTable(StrictTable):
    actuator: Name | None = None
    loss: Annotated[list[Share], Field(min_length=2, max_length=2)] = [0.5, 1.0]
    window: Annotated[int, Field(ge=1, le=10_000)] | None = None
    confirm: Annotated[int, Field(ge=1, le=1000)] | None = None
    prior: Annotated[float, Field(gt=0, lt=1)] = 0.5


class Spec(StrictTable):
    version: int = VERSION
    title: str = ""
    expect: str = ""
    controller: Name = "avo"
    dt: Positive
    duration: Positive
    substeps: Annotated[int, Field(ge=1, le=1000)] = 1
    tolerance: Annotated[float, Field(ge=1e-13, le=1e-5)] | None = None
    plant: PlantTable
    features: FeaturesTable = Field(default_factory=FeaturesTable)
    region: RegionTable
    actions: Annotated[dict[Name, Numbers], Field(min_length=1, max_length=MOST_ACTIONS)] = {}
    inputs: Annotated[dict[Name, Levels], Field(min_length=1, max_length=MOST_FEATURES)] = {}
    cost: CostTable | None = None
    disturbance: DisturbanceTable = Field(default_factory=DisturbanceTable)
    sensors: SensorsTable = Field(default_factory=SensorsTable)
    actuators: ActuatorsTable = Field(default_factory=ActuatorsTable)
    events: list[Event] = []
    requirements: list[RequirementTable] = []
    constraints: Annotated[list[ConstraintTable], Field(max_length=MOST_CONSTRAINTS)] = []
    signals: Annotated[dict[Name, str], Field(max_length=MOST_FEATURES)] = {}
    dispersion: dict[Name, Fractions] = {}
    switching: dict[Name, dict[Name, float]] = {}
    estimator: EstimatorTable = Field(default_factory=EstimatorTable)
    teacher: TeacherTable = Field(default_factory=TeacherTable)
    synthesis: SynthesisTable = Field(default_factory=SynthesisTable)
    partitions: PartitionsTable = Field(default_factory=PartitionsTable)
    potential: PotentialTable = Field(default_factory=PotentialTable)
    template: TemplateTable = Field(default_factory=TemplateTable)
    alarm: AlarmTable = Field(default_factory=AlarmTable)
