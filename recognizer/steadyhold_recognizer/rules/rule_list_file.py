"""What a controller file holds for a rule list. docs/recognizer.md describes the fields."""

import base64
import hashlib
import json
import zlib
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.precedents import MAX_STATES, Precedents
from steadyhold_recognizer.rules.boxes import Boxes, Rule, check_rules
from steadyhold_recognizer.states import Label, check_labels, name_features, require_finite

_Count = Annotated[int, Field(ge=1, le=MAX_STATES)]


class _Record(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class _RuleRecord(_Record):
    lower: list[float | None]
    upper: list[float | None]
    action: bool | Label


class _PrecedentsRecord(_Record):
    count: _Count
    training: _Count
    set_count: _Count
    overruled: int = Field(0, ge=0)
    states: str
    sets: str
    set_of: str


class _Document(_Record):
    features: list[str] = Field(min_length=1)
    labels: list[bool | Label] = Field(min_length=1)
    margin: float
    scale: list[Annotated[float, Field(gt=0)]]
    scale_given: bool
    seed: int
    rules: list[_RuleRecord]
    precedents: _PrecedentsRecord
    checksum: str | None = None


class Stored(NamedTuple):
    labels: tuple[Label, ...]
    feature_names: tuple[str, ...]
    precedents: Precedents
    boxes: Boxes
    scale: Floats | None
    seed: int


def write(stored: Stored) -> dict[str, Any]:
    known = stored.precedents
    return {
        "features": list(stored.feature_names),
        "labels": list(stored.labels),
        "margin": known.margin,
        "scale": known.scale.tolist(),
        "scale_given": stored.scale is not None,
        "seed": stored.seed,
        "rules": [
            {"lower": _faces(rule.lower), "upper": _faces(rule.upper), "action": rule.action}
            for rule in stored.boxes.rules(stored.labels)
        ],
        "precedents": {
            "count": len(known),
            "training": known.training_count,
            "set_count": len(known.sets),
            **({"overruled": known.overruled} if known.overruled else {}),
            "states": _pack(known.states.T, "<f8"),
            "sets": _pack(known.sets, "u1"),
            "set_of": _pack(known.set_of, "<u4"),
        },
        "checksum": _checksum(stored.labels, stored.feature_names, known, stored.boxes),
    }


def read(document: dict[str, Any]) -> Stored:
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
    known = Precedents(
        states, sets, set_of, packed.training, np.array(stored.scale), stored.margin, packed.overruled
    )
    rules = [
        Rule(_bounds(rule.lower, -np.inf), _bounds(rule.upper, np.inf), rule.action) for rule in stored.rules
    ]
    boxes = check_rules(rules, labels, known.range)
    if stored.checksum not in (None, _checksum(labels, names, known, boxes)):
        raise InputError('It does not match its checksum. If you edited it on purpose, remove "checksum".')
    return Stored(labels, names, known, boxes, known.scale if stored.scale_given else None, stored.seed)


def _checksum(labels: tuple[Label, ...], names: tuple[str, ...], known: Precedents, boxes: Boxes) -> str:
    """Hash values, not text, so that reformatting the file does no harm. zlib checks the packed arrays."""
    words = [int(label) if isinstance(label, float) and label.is_integer() else label for label in labels]
    counts = [known.training_count]
    if known.overruled:
        counts.append(known.overruled)
    digest = hashlib.sha256(json.dumps([words, names, *counts]).encode())
    for values in (*boxes, known.scale, np.array(known.margin)):
        digest.update((values + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def _faces(bounds: Floats) -> list[float | None]:
    return [bound if abs(bound) < np.inf else None for bound in bounds.tolist()]


def _bounds(faces: list[float | None], open_side: float) -> Floats:
    return np.array([open_side if face is None else face for face in faces])


def _pack(array: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(zlib.compress(array.astype(dtype).tobytes(), zlib.Z_BEST_SPEED)).decode()


def _unpack(field: str, text: str, dtype: str, rows: int, columns: int) -> NDArray[Any]:
    size, stream = rows * columns * np.dtype(dtype).itemsize, zlib.decompressobj()
    try:
        data = stream.decompress(base64.b64decode(text, validate=True), size + 1)
    except (ValueError, zlib.error) as error:
        raise InputError(f"precedents.{field}: {error}.") from error
    if len(data) != size or not stream.eof:
        raise InputError(f"precedents.{field}: it should hold {rows * columns} values.")
    return np.frombuffer(data, dtype).reshape(rows, columns)
