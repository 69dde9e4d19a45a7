"""What a controller file holds for a rule list. docs/recognizer.md describes the fields."""

import base64
import hashlib
import json
import math
import zlib
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer import storage
from steadyhold_recognizer.precedents import MAX_STATES, Precedents
from steadyhold_recognizer.rules.boxes import Boxes, Rule
from steadyhold_recognizer.rules.input_lists import MAX_INPUTS, InputList, Law, law_of
from steadyhold_recognizer.signals import ExpressionSignal, LinearSignal, Signal, check_signals, parse_signal
from steadyhold_recognizer.states import Label, check_labels, name_features, require_finite

_KIND = "rule-list"
_TRIAL = 2**16
_Count = Annotated[int, Field(ge=1, le=MAX_STATES)]


class _Record(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class _RuleRecord(_Record):
    lower: list[float | None]
    upper: list[float | None]
    action: bool | Label
    input: str = ""


class _SignalRecord(_Record):
    name: str
    coefficients: list[float] | None = None
    expression: str | None = None
    unit: str = ""


class _InputRecord(_Record):
    name: str
    levels: list[bool | Label]


class _PrecedentsRecord(_Record):
    count: _Count
    training: _Count
    set_count: _Count
    overruled: int = Field(0, ge=0)
    states: str
    sets: str
    set_of: str
    halvings: str | None = None


class _Document(_Record):
    features: list[str] = Field(min_length=1)
    labels: list[bool | Label] = Field(min_length=1)
    margin: float
    scale: list[Annotated[float, Field(gt=0)]]
    scale_given: bool
    seed: int
    signals: list[_SignalRecord] = []
    inputs: list[_InputRecord] = Field([], max_length=MAX_INPUTS)
    table: list[bool | Label] = []
    rules: list[_RuleRecord]
    notes: dict[str, JsonValue] = {}
    precedents: _PrecedentsRecord
    checksum: str | None = None


class Stored(NamedTuple):
    labels: tuple[Label, ...]
    feature_names: tuple[str, ...]
    precedents: Precedents
    law: Law
    scale: Floats | None
    seed: int
    notes: dict[str, Any]


def write(stored: Stored) -> dict[str, Any]:
    known = stored.precedents
    version = 2 if known.signals or len(stored.law.lists) > 1 else 1
    return {
        **storage.header(_KIND, version if stored.notes.get("estimator") is None else storage.WITH_ESTIMATOR),
        "features": list(stored.feature_names),
        "labels": list(stored.labels),
        "margin": known.margin,
        "scale": known.scale.tolist(),
        "scale_given": stored.scale is not None,
        "seed": stored.seed,
        **_signals_and_inputs(known.signals, stored.law, stored.labels),
        "rules": [
            {"lower": _faces(rule.lower), "upper": _faces(rule.upper), "action": rule.action}
            | ({"input": rule.input} if rule.input else {})
            for rule in stored.law.rules
        ],
        **({"notes": _plain(stored.notes)} if stored.notes else {}),
        "precedents": {
            "count": len(known),
            "training": known.training_count,
            "set_count": len(known.sets),
            **({"overruled": known.overruled} if known.overruled else {}),
            "states": _pack(known.states.T, "<f8"),
            "sets": _pack(known.sets, "u1"),
            "set_of": _pack(known.set_of, "<u4"),
            **({} if known.halvings is None else {"halvings": _pack(known.halvings, "u1")}),
        },
        "checksum": _checksum(stored.labels, stored.feature_names, known, stored.law, stored.notes),
    }


def _signals_and_inputs(signals: tuple[Signal, ...], law: Law, labels: tuple[Label, ...]) -> dict[str, Any]:
    """The fields that a single list on the features alone does without."""
    fields: dict[str, Any] = {}
    if signals:
        fields["signals"] = list(map(_signal_fields, signals))
    if len(law.lists) > 1:
        fields["inputs"] = [{"name": each.name, "levels": list(each.levels)} for each in law.lists]
        fields["table"] = [labels[code] for code in law.table.flat]
    return fields


def _signal_fields(signal: Signal) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": signal.name}
    if isinstance(signal, ExpressionSignal):
        fields["expression"] = signal.expression.text
    else:
        fields["coefficients"] = list(signal.coefficients)
    return fields | ({"unit": signal.unit} if signal.unit else {})


def _signal(record: _SignalRecord, names: tuple[str, ...]) -> Signal:
    if record.expression is None and record.coefficients is not None:
        return LinearSignal(record.name, record.coefficients, record.unit)
    if record.coefficients is None and record.expression is not None:
        return parse_signal(record.name, record.expression, names, record.unit)
    raise InputError(f"signals: {record.name} should have either coefficients or an expression.")


def _plain(notes: dict[str, Any]) -> Any:
    try:
        return json.loads(json.dumps(notes, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The notes cannot be saved: {error}. Use text, finite numbers, lists and dicts."
        ) from error


def read(document: Any) -> Stored:
    storage.kind_of(document, [_KIND])
    try:
        return _read(_Document.model_validate(document))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise InputError(f"The controller is damaged. {where}: {fault['msg']}.") from error
    except InputError as error:
        raise InputError(f"The controller is damaged. {error}") from error


def _read(stored: _Document) -> Stored:
    names, labels = name_features(stored.features, len(stored.scale)), check_labels(stored.labels)
    if len(set(labels)) < len(labels):
        raise InputError("labels: one is listed twice.")
    packed = stored.precedents
    states = _unpack("states", packed.states, "<f8", len(names), packed.count).T.astype(np.float64, order="C")
    sets = _unpack("sets", packed.sets, "u1", packed.set_count, len(labels)) > 0
    set_of = _unpack("set_of", packed.set_of, "<u4", 1, packed.count)[0].astype(np.int64)
    require_finite(states, names)
    if set_of.max() >= len(sets) or not sets.any(axis=1).all() or packed.training > packed.count:
        raise InputError("precedents: the counts and the admissible sets do not agree.")
    signals = check_signals((_signal(record, names) for record in stored.signals), names)
    halvings = (
        None if packed.halvings is None else _unpack("halvings", packed.halvings, "u1", 1, packed.count)[0]
    )
    scale = np.array(stored.scale)
    known = Precedents(
        states, sets, set_of, packed.training, scale, stored.margin, packed.overruled, signals, halvings
    )
    require_finite(known.extended, (*names, *(signal.name for signal in signals)))
    rules = [
        Rule(_bounds(rule.lower, -np.inf), _bounds(rule.upper, np.inf), rule.action, rule.input)
        for rule in stored.rules
    ]
    law = _empty_law(stored, labels).with_rules(rules, known.extended_range)
    if stored.checksum not in (None, _checksum(labels, names, known, law, stored.notes)):
        raise InputError('It does not match its checksum. If you edited it on purpose, remove "checksum".')
    return Stored(labels, names, known, law, scale if stored.scale_given else None, stored.seed, stored.notes)


def _empty_law(stored: _Document, labels: tuple[Label, ...]) -> Law:
    no_rules = Boxes(np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64))
    if not stored.inputs:
        return Law.single(no_rules, labels)
    shape = [len(each.levels) for each in stored.inputs]
    if len(stored.table) != math.prod(shape) or not set(stored.table) <= set(labels):
        raise InputError(
            "table: it should hold one of the labels for each combination of the inputs' levels."
        )
    lists = [InputList(each.name, tuple(each.levels), no_rules) for each in stored.inputs]
    return law_of(lists, np.array(stored.table, dtype=object).reshape(shape), labels)[0]


def _checksum(
    labels: tuple[Label, ...], names: tuple[str, ...], known: Precedents, law: Law, notes: dict[str, Any]
) -> str:
    """Hash values, not text, so that reformatting the file does no harm. zlib checks the packed arrays."""
    facts: list[Any] = [labels, names, known.training_count]
    if known.overruled:
        facts.append(known.overruled)
    if fields := _signals_and_inputs(known.signals, law, labels):
        facts.append(fields)
    if isinstance(estimator := notes.get("estimator"), dict):
        facts.append(sorted(estimator.items()))
    digest = hashlib.sha256(json.dumps(_whole_as_int(facts)).encode())
    for values in (
        *(array for each in law.lists for array in each.boxes),
        known.scale,
        np.array(known.margin),
    ):
        digest.update((values + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def _whole_as_int(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_as_int(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_whole_as_int, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _faces(bounds: Floats) -> list[float | None]:
    return [bound if abs(bound) < np.inf else None for bound in bounds.tolist()]


def _bounds(faces: list[float | None], open_side: float) -> Floats:
    return np.array([open_side if face is None else face for face in faces])


def _pack(array: NDArray[Any], dtype: str) -> str:
    data = array.astype(dtype).tobytes()
    # Measurements with all their digits do not shrink, and take long to try.
    shrinks = len(zlib.compress(data[:_TRIAL], zlib.Z_BEST_SPEED)) < 0.9 * _TRIAL
    return base64.b64encode(
        zlib.compress(data, zlib.Z_BEST_SPEED if shrinks else zlib.Z_NO_COMPRESSION)
    ).decode()


def _unpack(field: str, text: str, dtype: str, rows: int, columns: int) -> NDArray[Any]:
    size, stream = rows * columns * np.dtype(dtype).itemsize, zlib.decompressobj()
    try:
        data = stream.decompress(base64.b64decode(text, validate=True), size + 1)
    except (ValueError, zlib.error) as error:
        raise InputError(f"precedents.{field}: {error}.") from error
    if len(data) != size or not stream.eof:
        raise InputError(f"precedents.{field}: it should hold {rows * columns} values.")
    return np.frombuffer(data, dtype).reshape(rows, columns)
