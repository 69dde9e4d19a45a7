"""A rule list as C99, with no allocation and bounded time: a source file, its header and a self-test."""

import codecs
import re
import warnings
from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from steadyhold.export.estimator_tables import EstimatorTables
from steadyhold.export.number_formats import number_format
from steadyhold.export.rounding import SHOWN
from steadyhold.export.tabulated import Tabulated
from steadyhold.export.vectors import estimator_trial, self_test_vectors
from steadyhold_controllers.estimator_file import estimator_of
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike, check_writable, user_path, write_text
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.angles import TURN

_LONGEST_STRING = 4095  # What C99 obliges a compiler to take.
_PLAIN_BYTES = frozenset(range(0x20, 0x7F)) - set(b'"\\?')  # Two question marks could start a trigraph.
_MARK = b"/* A Steadyhold controller"


def to_c(recognizer: Recognizer, prefix: str = "steadyhold", *, number: str = "double") -> str:
    """Give a C99 file that needs no other, in which names start with `prefix`.

    In doubles it decides exactly as `recognizer` does. For "float", "int32" and "int16" it states how it can differ.
    """
    return _rendered("source.c", tabulated(recognizer, number), prefix)


def write_c(
    recognizer: Recognizer, path: PathLike, *, prefix: str = "steadyhold", number: str = "double"
) -> list[Path]:
    """Write `to_c`'s NAME.c, and beside it NAME.h and NAME_test.c. Gives the files written."""
    table, source = tabulated(recognizer, number), user_path(path)
    check_writable(source)
    vectors = self_test_vectors(table)
    texts = {source: _rendered("source.c", table, prefix)}
    others = {
        source.with_name(f"{source.stem}.h"): _rendered("header.h", table, prefix),
        source.with_name(f"{source.stem}_test.c"): _rendered(
            "self_test.c", table, prefix, vectors=zip(vectors, table.decisions(vectors), strict=True)
        ),
    }
    if source in others:
        raise InputError(f"{path}: that is the header's name. Give the source's, which ends in .c.")
    for other, text in others.items():
        check_writable(other)
        if other.exists() and not other.read_bytes().removeprefix(codecs.BOM_UTF8).startswith(_MARK):
            warnings.warn(f"{other} was not written by Steadyhold, so it is left as it is.", stacklevel=2)
        else:
            texts[other] = text
    for file, text in texts.items():
        write_text(file, text)
    return list(texts)


def tabulated(recognizer: Any, number: str) -> Tabulated:
    if not isinstance(recognizer, Recognizer):
        raise InputError(f"Only a rule list can be written as C, and this is a {type(recognizer).__name__}.")
    return Tabulated(recognizer, number_format(number))


def _rendered(template: str, table: Tabulated, prefix: str, **more: Any) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"The prefix {prefix!r} is no C name. Give a letter, then letters, digits or '_'.")
    recognizer, number, features = table.recognizer, table.number, table.features
    # Users' names enter comments only through `_commented`, since they could close one.
    columns = [f"state[{k}]" for k in range(features)] + [f"signal[{k}]" for k in range(len(table.weights))]
    rules = [rule for each in table.lists for rule in each]
    faces = [sum(len(rule.faces) for rule in each) for each in table.lists]
    actions, estimator = recognizer.law.table.ravel(), estimator_of(recognizer)
    tables = estimator and EstimatorTables(estimator, table)
    scales = {"state": _scales(table.origins[:features], table.steps[:features])}
    if tables and number.is_fixed:
        scales["readings"] = _scales(tables.origins[tables.readings], tables.steps[tables.readings])
        scales["target"] = _scales(tables.estimator.target.astype(np.float32), tables.steps[tables.shift :])
    return (
        _templates()
        .get_template(f"{template}.txt")
        .render(
            more,
            p=prefix,
            P=prefix.upper(),
            table=table,
            number=number,
            recognizer=recognizer,
            columns=columns,
            rules=rules,
            conditions=[" and ".join(rule.conditions(columns)) or "otherwise" for rule in recognizer.rules],
            face_count=sum(faces),
            starts=list(
                zip([0, *accumulate(faces[:-1])], [0, *accumulate(map(len, table.lists))], strict=False)
            ),
            rounding=SHOWN * table.rounding(np.array(recognizer.range)),
            scales=scales,
            actions=None if (actions == np.arange(len(actions))).all() else actions.tolist(),
            combinations=len(actions),
            feature_names=_strings(recognizer.feature_names),
            action_names=_strings(tables.names if tables else map(str, recognizer.labels)),
            signal_names=_strings(signal.name for signal in recognizer.signals),
            tables=tables,
            reading_names=estimator and _strings(estimator.outputs),
            target_names=estimator and _strings(estimator.features),
            turn=TURN,
            expressions={
                column: [
                    re.sub(r"^const (?!int)", "const volatile ", line)
                    for line in signal.expression.c_body(columns[:features], number.name)
                ]
                for column, signal in table.expressions.items()
            },
        )
    )


def _scales(origins: Floats, steps: Floats) -> list[tuple[float, int]]:
    """For each count: its origin, and the power of two that it is multiplied by."""
    return list(zip(origins.tolist(), (1 - np.frexp(steps)[1]).tolist(), strict=True))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["unsigned"] = lambda most: f"uint{8 if most < 2**8 else 16 if most < 2**16 else 32}_t"
    environment.globals["estimator_trial"] = estimator_trial
    environment.filters["commented"] = _commented
    return environment


def _commented(literal: str) -> str:
    """The same C string, spelt so that it neither opens nor closes a comment."""
    return re.sub(r"(?<=\*)/|/(?=\*)", r"\\057", literal)


def _strings(texts: Iterable[str]) -> list[str]:
    literals = []
    for text in texts:
        data = text.encode(errors="backslashreplace")
        if b"\0" in data or len(data) > _LONGEST_STRING:
            raise InputError(
                f"{text[:40]!r} cannot be a C string. Use no NUL, and at most {_LONGEST_STRING} bytes."
            )
        escaped = "".join(chr(byte) if byte in _PLAIN_BYTES else f"\\{byte:03o}" for byte in data)
        literals.append(f'"{escaped}"')
    return literals
