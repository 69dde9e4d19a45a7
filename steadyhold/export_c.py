"""A rule list as one C99 file, with no allocation, no library and bounded time."""

import math
import re
import struct
import sys
from collections.abc import Iterable

from steadyhold_core.errors import InputError
from steadyhold_recognizer.rules.boxes import Rule
from steadyhold_recognizer.rules.rule_list import Recognizer

_LONGEST_STRING = 4095  # What C99 obliges a compiler to take.
_PLAIN_BYTES = frozenset(range(0x20, 0x7F)) - set(b'"\\?')  # Two question marks could start a trigraph.

_SOURCE = """\
/* A Steadyhold controller: {rules} rules, {faces} faces. The first rule that matches decides.
 *
 * {prefix}_decide takes {features} doubles, in the order of {prefix}_features. It returns an index into
 * {prefix}_actions, or -1 if a value is not finite. It keeps no state, calls no library, and makes at most
 * {comparisons} comparisons. Strings are UTF-8.
 *
 * Values are compared by their bits, as integers, so no floating-point option of the compiler or mode of the
 * processor changes a decision. The comment above each rule gives its faces in decimal.
 */
#include <float.h>
#include <stdint.h>

#if FLT_RADIX != 2 || DBL_MANT_DIG != 53 || DBL_MAX_EXP != 1024
#error "This controller needs 64-bit doubles."
#endif

/* Copy these declarations to where the controller is called. */
#ifdef __cplusplus
extern "C" {{
#endif
extern const int {prefix}_feature_count;
extern const int {prefix}_action_count;
extern const char *const {prefix}_features[];
extern const char *const {prefix}_actions[];
int {prefix}_decide(const double *state);
#ifdef __cplusplus
}}
#endif

const int {prefix}_feature_count = {features};
const int {prefix}_action_count = {actions};

const char *const {prefix}_features[] = {{
{feature_names}
}};

const char *const {prefix}_actions[] = {{
{action_names}
}};

/* The value's place among the doubles, counted from zero: x < y exactly when x has the lower rank. */
static int64_t {prefix}_rank(const double *value)
{{
    union {{ double value; int64_t bits; }} same;
    same.value = *value;
    return same.bits < 0 ? -(same.bits & INT64_MAX) : same.bits;
}}

int {prefix}_decide(const double *state)
{{
    int k;
    for (k = 0; k < {features}; ++k) {{
        const int64_t rank = {prefix}_rank(&state[k]), largest_finite = {largest_finite};
        if (rank < -largest_finite || rank > largest_finite) return -1;
    }}

{body}
}}
"""


def to_c(recognizer: Recognizer, prefix: str = "steadyhold") -> str:
    """Give C99 source that decides exactly as `recognizer` does. Its names start with `prefix`."""
    if not isinstance(recognizer, Recognizer):
        raise InputError(f"Only a rule list can be written as C, and this is a {type(recognizer).__name__}.")
    if recognizer.signals or len(recognizer.lists) > 1:
        raise InputError("Only a single list on the features alone can be written as C.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"The prefix {prefix!r} is no C name. Give a letter, then letters, digits or '_'.")
    position = {label: index for index, label in enumerate(recognizer.labels)}
    features = len(recognizer.feature_names)
    return _SOURCE.format(
        prefix=prefix,
        rules=len(recognizer.rules),
        faces=recognizer.face_count,
        features=features,
        actions=len(position),
        comparisons=2 * features + recognizer.face_count,
        largest_finite=_rank(sys.float_info.max),
        feature_names=_strings(recognizer.feature_names),
        action_names=_strings(map(str, recognizer.labels)),
        body="\n".join(
            _statement(number, rule, position[rule.action], prefix)
            for number, rule in enumerate(recognizer.rules, 1)
        ),
    )


def _statement(number: int, rule: Rule, action: int, prefix: str) -> str:
    tests = [
        f"{prefix}_rank(&state[{k}]) {sign} {_rank(face)}"
        for k, faces in enumerate(zip(rule.lower.tolist(), rule.upper.tolist(), strict=True))
        for sign, face in zip((">", "<="), faces, strict=True)
        if math.isfinite(face)
    ]
    # Users' names stay out of comments, which they could close.
    words = " and ".join(rule.conditions([f"state[{k}]" for k in range(len(rule.lower))])) or "otherwise"
    condition = "if (" + "\n        && ".join(tests) + ") " if tests else ""
    return f"    /* {number}: {words} */\n    {condition}return {action};"


def _rank(value: float) -> str:
    (bits,) = struct.unpack("<q", struct.pack("<d", abs(value)))
    return f"{'-' if value < 0 else ''}INT64_C(0x{bits:016X})"


def _strings(texts: Iterable[str]) -> str:
    lines = []
    for index, text in enumerate(texts):
        data = text.encode(errors="backslashreplace")
        if b"\0" in data or len(data) > _LONGEST_STRING:
            raise InputError(
                f"{text[:40]!r} cannot be a C string. Use no NUL, and at most {_LONGEST_STRING} bytes."
            )
        escaped = "".join(chr(byte) if byte in _PLAIN_BYTES else f"\\{byte:03o}" for byte in data)
        lines.append(f'    "{escaped}", /* {index} */')
    return "\n".join(lines)
