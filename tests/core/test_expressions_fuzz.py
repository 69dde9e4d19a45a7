"""Random expressions mean the same to NumPy, compiled code, both kinds of interval and C.

For a longer search: `STEADYHOLD_FUZZ=5000 pytest tests/core/test_expressions_fuzz.py`.
"""

import ctypes
import os
import shutil
import subprocess
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from steadyhold_controllers.proof.trusted.intervals import as_interval, variables
from steadyhold_core.expressions import NUMPY, Expression, ExpressionError
from steadyhold_core.programs import compiled_values
from steadyhold_recognizer.expression_bounds import expression_bounds

COUNT = 4 * int(os.environ.get("STEADYHOLD_FUZZ", 30))
NAMES = ("x", "y", "z")
LEAVES = [*NAMES, *NAMES, "0", "1", "2", "0.5", "-3", "pi", "1e-200", "1e200"]
EXACT = ["N + N", "N - N", "N * N", "N / N", "-N", "N**2", "N**-3", "abs(N)", "sqrt(N)", "max(N, N)"]
EXACT += ["min(N, N)", "clip(N, N, N)", "where(C, N, N)", "N if C else N", "C * N"]
FROM_LIBRARIES = ["sin(N)", "cos(N)", "exp(N)", "tanh(N)", "arctan(N)", "N**N", "N**1.5"]
CONDITIONS = ["N < N", "N >= N", "N == N", "N != N", "N <= N < N", "not C", "C and C", "C or C"]
SCRAPS = [
    *"()`,.#\\\0\n'\"[]{}:=~@;",
    "**",
    "lambda",
    " if ",
    "1e999",
    "9" * 400,
    "1j",
    "\ud800",
    "µ",
    "(" * 300,
]

STATES = np.random.default_rng(0).uniform(-2, 2, (60, 3))
STATES[:20] = np.round(STATES[:20]) + 0.0  # Ties and zeros.


def text_of(random, kind="N", depth=3):
    if kind == "N" and (depth <= 0 or random.random() < 0.15):
        return f"({random.choice(LEAVES)})"
    form = random.choice(EXACT + FROM_LIBRARIES if kind == "N" else CONDITIONS[: 8 if depth > 0 else 5])
    return f"({''.join(text_of(random, part, depth - 1) if part in 'NC' else part for part in form)})"


@pytest.fixture(scope="module")
def expressions():
    found = []
    for seed in range(COUNT):
        with suppress(ExpressionError):  # Some have a constant part that is not finite.
            found.append(Expression.parse(text_of(Random(seed), "NNC"[seed % 3]), NAMES))
    assert len(found) > COUNT / 2
    return found


def test_compiled_code_agrees_with_numpy_given_the_same_library(expressions):
    def as_compiled(name):
        expression = Expression.parse("x**y" if name == "power" else f"{name}(x)", NAMES)
        return lambda x, y=0.0: compiled_values(
            expression, np.column_stack(np.broadcast_arrays(x, y, STATES[:, 0]))
        )

    functions = dict(NUMPY) | {
        name: as_compiled(name) for name in ("sin", "cos", "exp", "tanh", "arctan", "power")
    }
    for expression in expressions:
        with np.errstate(all="ignore"):
            expected = np.full(len(STATES), expression.evaluate(STATES.T, functions), float)
        assert_array_equal(compiled_values(expression, STATES), expected, expression.text)


@pytest.mark.parametrize("width", [0.0, 1e-9, 0.7])
def test_both_kinds_of_interval_hold_every_value(expressions, width):
    random = np.random.default_rng(1)
    low, high = (STATES + side * width * random.choice([0, 0.3, 1], STATES.shape) for side in (-1, 1))
    for expression in expressions:
        values = compiled_values(expression, STATES)
        least, most = expression_bounds(expression, low, high)
        assert not ((values < least) | (values > most)).any(), expression.text
        # The proof's intervals hold the real value, which is the computed one only while no step overflows.
        with np.errstate(all="ignore"):
            bounds = as_interval(expression.evaluate(variables(low.T, high.T)))
        assert not (np.isfinite(values) & ((values < bounds.lower) | (values > bounds.upper))).any(), (
            expression.text
        )


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_c_agrees_with_compiled_code(expressions, tmp_path):
    functions = [
        f"double f{number}(const double *s) {{ {' '.join(expression.c_body(['s[0]', 's[1]', 's[2]']))} }}"
        for number, expression in enumerate(expressions)
    ]
    (tmp_path / "f.c").write_text("\n".join(["#include <math.h>", *functions]))
    options = ["-std=c99", "-ffp-contract=off", "-fno-builtin", "-shared", "-fPIC"]
    subprocess.run(["cc", *options, "f.c", "-o", "f.so", "-lm"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "f.so"))
    for number, expression in enumerate(expressions):
        function = library[f"f{number}"]
        function.restype = ctypes.c_double
        found = [function(ctypes.c_void_p(row.ctypes.data)) for row in STATES]
        assert_array_equal(found, compiled_values(expression, STATES), expression.text)


def test_damaged_text_is_read_or_clearly_refused():
    for random in map(Random, range(5 * COUNT)):
        text = text_of(random, depth=2)
        for _ in range(random.randint(1, 3)):
            at = random.randint(0, len(text))
            text = text[:at] + random.choice(["", *SCRAPS]) + text[at + random.randint(0, 2) :]
        try:
            assert Expression.parse(text, NAMES)(STATES).shape == (len(STATES),)
        except ExpressionError as error:
            assert len(str(error)) < 600
