import ctypes
import pickle
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from steadyhold import ops
from steadyhold_controllers.proof.trusted.intervals import as_interval, variables
from steadyhold_core.expressions import NUMPY, Expression, ExpressionError, quoted
from steadyhold_core.jit.kernels import kernel
from steadyhold_core.jit.packing import Packed
from steadyhold_core.programs import program_of, run_program

NAMES = ("x", "y", "z")
# Python itself is the reference for each.
TEXTS = [
    "0.5 * y**2 + 15 * cos(x) - z / 3",
    "-x**3 + y**-2 - 2**z + absolute(x)**0.5 + absolute(y)**1.7 + x**13",
    "clip(x, -0.5, y) + maximum(sqrt(x), z) - minimum(y, sqrt(z))",
    "where(x > 0 and not y >= z or -1 < z <= 0, sin(x), tanh(y)) * exp(-z) + arctan(+x)",
    "(x > 0) + (y > 0) - (z == x) + (z != y) if x < 1 else pi / 2",
    "x <= y",
    "3 - 2 * 4",
    "z",
]
EXPRESSIONS = [Expression.parse(text, NAMES) for text in TEXTS]
STATES = np.random.default_rng(0).uniform(-2, 2, (200, 3))
STATES[:20] = np.round(STATES[:20]) + 0.5  # Ties.


def in_python(text, states):
    with np.errstate(all="ignore"):
        names = vars(ops) | {"pi": np.pi, "sqrt": lambda value: float(np.sqrt(value))}
        return [float(eval(text, names, dict(zip(NAMES, row, strict=True)))) for row in states.tolist()]


def test_the_texts_use_every_operation_and_every_function_of_a_plant():
    assert {step.operation for each in EXPRESSIONS for step in each.steps} >= set(NUMPY)
    assert all(f"{name}(" in "".join(TEXTS) for name in ops.__all__)


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=TEXTS)
def test_columns_and_intervals_agree_with_python(expression):
    expected = np.array(in_python(expression.text, STATES))
    assert_allclose(expression(STATES), expected, rtol=1e-13, atol=1e-13)
    with np.errstate(all="ignore"):
        bounds = as_interval(expression.evaluate(variables(STATES.T - 1e-3, STATES.T + 1e-3)))
    assert not ((expected < bounds.lower) | (expected > bounds.upper)).any()
    assert np.nanmedian((bounds.upper - bounds.lower) / (1 + np.abs(expected))) < 0.1
    assert pickle.loads(pickle.dumps(expression)) == expression


def test_compiled_code_agrees_with_python():
    program = program_of(EXPRESSIONS)
    room = np.empty((len(program.operations), len(STATES)))
    kernel(run_program, allocates=False)(Packed(program), STATES.T.copy(), room)
    expected = [in_python(text, STATES) for text in TEXTS]
    assert_allclose(room[program.results], expected, rtol=1e-13, atol=1e-13)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_c_agrees_with_python(tmp_path):
    features = [f"state[{column}]" for column in range(3)]
    functions = [
        f"double f{number}(const double *state) {{ {' '.join(expression.c_body(features))} }}"
        for number, expression in enumerate(EXPRESSIONS)
    ]
    (tmp_path / "f.c").write_text("\n".join(["#include <math.h>", *functions]))
    subprocess.run(
        ["cc", "-std=c99", "-Wall", "-Werror", "-shared", "-fPIC", "f.c", "-o", "f.so", "-lm"],
        cwd=tmp_path,
        check=True,
    )
    library = ctypes.CDLL(str(tmp_path / "f.so"))
    for number, text in enumerate(TEXTS):
        function = library[f"f{number}"]
        function.restype = ctypes.c_double
        found = [function(ctypes.c_void_p(row.ctypes.data)) for row in STATES]
        assert_allclose(found, in_python(text, STATES), rtol=1e-13, atol=1e-13)


def test_a_margin_is_positive_just_where_its_condition_holds():
    condition = Expression.parse("-1 < x <= where(y > 0, y, 1) and not (z > 1 or x * y >= 0.3)", NAMES)
    assert_array_equal(condition.margin(lambda _: 2.0)(STATES[20:]) > 0, condition(STATES[20:]))
    assert Expression.parse("x >= 2 * y", NAMES).margin(lambda _: 4.0)([7.0, 1.5, 0.0]) == 1.0


def test_any_name_can_be_spelt():
    names = ["flow rate", "lambda", "µ", "μ", "a`b", "_0", "pi", "#"]
    text = " + ".join(f"{10**place} * {quoted(name)}" for place, name in enumerate(names))
    assert Expression.parse(text, names)(np.arange(1, 9)) == 87654321
    assert Expression.parse("2 * µ", ["µ"])([3.0]) == 6


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x^2", "x**2"),
        ("np.sin(x)", "sin(...) alone"),
        ("sine(x)", "Did you mean 'sin'"),
        ("X + 1", "Did you mean 'x'"),
        ("sin(x, y)", "takes 1"),
        ("x and y > 0", "comparison is needed"),
        ("2 x", "cannot be read"),
        ("", "cannot be read"),
        ("x\0", "cannot be read"),
        ("x # + y", "comment"),
        ("x + 1 / 0", "finite"),
        ("9**9**9**9", "finite"),
        ("1" + "0" * 400, "finite"),
        ("print('a')", "unknown"),
        *((text, "may have only") for text in ("x.real", "x[0]", "'a'", "[x]", "x in y", "True", "x % 2")),
        pytest.param("x+" * 300 + "x", "deep", id="deep"),
        pytest.param("-" * 9000 + "x", "deep", id="deeper"),
        pytest.param(f"max({','.join(f'x*{n}' for n in range(900))})", "operations", id="wide"),
        pytest.param("x" * 20_000, "characters", id="long"),
    ],
)
def test_a_bad_expression_is_refused_with_a_remedy(text, words):
    with pytest.raises(ExpressionError) as error:
        Expression.parse(text, NAMES)
    assert words in str(error.value)
