"""A rule list as one C99 file, with no allocation and bounded time."""

import math
import re
import struct
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import count

from steadyhold_core.errors import InputError
from steadyhold_recognizer.rules.boxes import Rule
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import ExpressionSignal, LinearSignal, Signal

_LONGEST_STRING = 4095  # What C99 obliges a compiler to take.
_PLAIN_BYTES = frozenset(range(0x20, 0x7F)) - set(b'"\\?')  # Two question marks could start a trigraph.

_SOURCE = """\
/* A Steadyhold controller: {rules} rules, {faces} faces. The first rule that matches decides{what}.
 *
 * {prefix}_decide takes {features} doubles, in the order of {prefix}_features. It returns an index into
 * {prefix}_actions, or -1 if a value is not finite. It keeps no state, and makes at most
 * {comparisons} comparisons. Strings are UTF-8.
 *
 * Values are compared by their bits, as integers, so no floating-point option of the compiler or mode of the
 * processor changes a comparison. The comment above each rule gives its faces in decimal.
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

/* Whether all of so many values are finite. */
static int {prefix}_finite(const double *values, int count)
{{
    int k;
    for (k = 0; k < count; ++k) {{
        const int64_t rank = {prefix}_rank(&values[k]), largest_finite = {largest_finite};
        if (rank < -largest_finite || rank > largest_finite) return 0;
    }}
    return 1;
}}
{functions}
int {prefix}_decide(const double *state)
{{
{body}
}}
"""

_FOR_SIGNALS = """
/* Each step of a signal is rounded to a double: volatile keeps the compiler from fusing or reordering them.
 * That needs the default rounding mode and, for values below 1e-307, subnormal numbers. */
#if FLT_EVAL_METHOD == 2 || FLT_EVAL_METHOD < 0
#error "This controller's signals need arithmetic in 64-bit doubles. On x86, use -msse2 -mfpmath=sse."
#endif
"""

_FOR_SUMS = """
/* Add a term to a sum. The coefficient comes as its bits, which no option of the compiler can round. */
static double {prefix}_add(double sum, uint64_t coefficient, double value)
{{
    union {{ double value; uint64_t bits; }} same;
    volatile double term, total;
    same.bits = coefficient;
    term = same.value * value;
    total = sum + term;
    return total;
}}
"""

_FOR_EXPRESSIONS = """
/* An expression may call <math.h>, whose sin, exp and the like can differ from NumPy's in the last bit. */
#include <math.h>
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "This controller's expressions need IEEE arithmetic. Compile it without -ffast-math."
#endif
typedef char {prefix}_needs_double_constants[sizeof 0.1 == sizeof(double) ? 1 : -1];
"""


def to_c(recognizer: Recognizer, prefix: str = "steadyhold") -> str:
    """Give C99 source that decides exactly as `recognizer` does. Its names start with `prefix`."""
    if not isinstance(recognizer, Recognizer):
        raise InputError(f"Only a rule list can be written as C, and this is a {type(recognizer).__name__}.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"The prefix {prefix!r} is no C name. Give a letter, then letters, digits or '_'.")
    features, signals, lists = len(recognizer.feature_names), recognizer.signals, recognizer.lists
    values = [f"state[{k}]" for k in range(features)] + [f"signals[{k}]" for k in range(len(signals))]
    numbers = count(1)
    statements = [
        "\n".join(
            _statement(next(numbers), rule, level, values, prefix)
            for rule, level in zip(each.rules, each.boxes.actions.tolist(), strict=True)
        )
        for each in lists
    ]
    functions = [_signal_functions(signals, values[:features], prefix)]
    if len(lists) > 1:
        level_functions, decision = _by_levels(recognizer, statements, prefix)
        functions.append(level_functions)
    else:
        (decision,) = statements
    return _SOURCE.format(
        prefix=prefix,
        rules=len(recognizer.rules),
        faces=recognizer.face_count,
        what=" each input's level" if len(lists) > 1 else "",
        features=features,
        actions=len(recognizer.labels),
        comparisons=2 * len(values) + recognizer.law.faces.sum(),
        largest_finite=_rank(sys.float_info.max),
        feature_names=_strings(recognizer.feature_names),
        action_names=_strings(map(str, recognizer.labels)),
        functions="".join(functions),
        body=f"{_opening(features, len(signals), prefix)}\n\n{decision}",
    )


def _opening(features: int, signals: int, prefix: str) -> str:
    lines = [f"if (!{prefix}_finite(state, {features})) return -1;"]
    if signals:
        lines = [
            f"double signals[{signals}];",
            *lines,
            *(f"signals[{k}] = {prefix}_signal_{k}(state);" for k in range(signals)),
            f"if (!{prefix}_finite(signals, {signals})) return -1;",
        ]
    return _indented(lines)


def _signal_functions(signals: Sequence[Signal], features: list[str], prefix: str) -> str:
    needs = {Signal: _FOR_SIGNALS, LinearSignal: _FOR_SUMS, ExpressionSignal: _FOR_EXPRESSIONS}
    parts = [
        text.format(prefix=prefix)
        for kind, text in needs.items()
        if any(isinstance(signal, kind) for signal in signals)  # type: ignore[arg-type]
    ]
    for place, signal in enumerate(signals):
        if isinstance(signal, LinearSignal):
            terms = (
                f"sum = {prefix}_add(sum, {_bits(weight)}, {features[k]}); /* {weight!r} */"
                for k, weight in signal.terms
            )
            lines = ["double sum = 0;", *terms, "return sum;"]
        else:
            lines = [
                re.sub("^const double", "const volatile double", line)
                for line in signal.expression.c_body(features)
            ]
        parts.append(
            f"\nstatic double {prefix}_signal_{place}(const double *state)\n{{\n{_indented(lines)}\n}}\n"
        )
    return "".join(parts)


def _by_levels(recognizer: Recognizer, statements: list[str], prefix: str) -> tuple[str, str]:
    """Give a function for each input's list with the table of actions, and the statement that uses them."""
    table = recognizer.law.table
    arguments = ["state", "signals"] if recognizer.signals else ["state"]
    parameters = ", ".join(f"const double *{name}" for name in arguments)
    unused = " ".join(f"(void){name};" for name in arguments)
    functions = "".join(
        f"\n/* The place of input {k}'s level. */\n"
        f"static int {prefix}_level_{k}({parameters})\n{{\n    {unused}\n{rules}\n}}\n"
        for k, rules in enumerate(statements)
    )
    entries = _indented(textwrap.wrap(", ".join(map(str, table.flat)), 100))
    functions += (
        "\n/* The action for each combination of levels, the last input's varying fastest. */\n"
        f"static const int {prefix}_table[] = {{\n{entries}\n}};\n"
    )
    place = "\n        + ".join(
        f"{math.prod(table.shape[k + 1 :])} * {prefix}_level_{k}({', '.join(arguments)})"
        for k in range(table.ndim)
    )
    return functions, f"    return {prefix}_table[{place}];"


def _statement(number: int, rule: Rule, result: int, values: list[str], prefix: str) -> str:
    tests = [
        f"{prefix}_rank(&{value}) {sign} {_rank(face)}"
        for value, *faces in zip(values, rule.lower.tolist(), rule.upper.tolist(), strict=True)
        for sign, face in zip((">", "<="), faces, strict=True)
        if math.isfinite(face)
    ]
    # Users' names stay out of comments, which they could close.
    words = " and ".join(rule.conditions(values)) or "otherwise"
    condition = "if (" + "\n        && ".join(tests) + ") " if tests else ""
    return f"    /* {number}: {words} */\n    {condition}return {result};"


def _indented(lines: Iterable[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def _bits(value: float) -> str:
    return f"UINT64_C(0x{struct.pack('>d', value).hex().upper()})"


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
