"""Exported C in the loop: the file is compiled as it stands, and decides from each measurement."""

import ctypes
import os
import re
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from steadyhold_controllers.controller import Controller
from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import action_indices, feature_columns
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.user_code import UserCode
from steadyhold_sim.loop.policy import Policy

_LANES = """
void {p}_lanes(const double *states, int *actions, int lanes)
{{
    for (int lane = 0; lane < lanes; ++lane) {{
        {number} state[{p}_feature_count];
        for (int k = 0; k < {p}_feature_count; ++k) state[k] = {convert}*states++);
        actions[lane] = {p}_decide(state);
    }}
}}
"""


class CFileController(Controller):
    model: UserCode
    is_quick = False

    @classmethod
    def takes(cls, model: Any) -> bool:
        return isinstance(model, UserCode) and model.path.suffix == ".c"

    def __init__(self, name: str, model: UserCode, scenario: Scenario) -> None:
        super().__init__(name, model, scenario)
        self.sha256 = model.sha256

    def new_policy(self) -> Policy:
        code, scenario = self.model, self.scenario
        library, prefix = _compiled(code)
        features, labels = (_names(library, prefix, kind) for kind in ("feature", "action"))
        columns = feature_columns(features, scenario.feature_names)
        places = np.array(action_indices(_typed(labels, scenario.actions), scenario.actions, self.name))

        def decide(_params: Any, _memory: Floats, measured: Floats, action: Indices) -> None:
            states, found = np.ascontiguousarray(measured[columns].T), np.empty(len(action), np.intc)
            _compiled(code)[0][f"{prefix}_lanes"](states.ctypes, found.ctypes, len(found))
            if found.max() >= len(places):
                raise InputError(f"{code.label} returned {found.max()}, and it lists {len(places)} actions.")
            action[found >= 0] = places[found[found >= 0]]  # With no decision, the last action stays.

        return Policy(decide)


@cache
def _compiled(code: UserCode) -> tuple[ctypes.CDLL, str]:
    found = re.search(rb"^int (\w+)_decide\(const (double|float|int32_t) \*state\)\s*\{", code.source, re.M)
    if found is None:
        raise InputError(f"{code.path} defines no PREFIX_decide. Give a file that `steadyhold export` wrote.")
    prefix, number = found[1].decode(), found[2].decode()
    convert = f"{prefix}_count(k, " if number == "int32_t" else f"({number})("
    source = code.source + _LANES.format(p=prefix, number=number, convert=convert).encode()
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        out = Path(folder) / "controller.so"
        options = [
            "-std=c99",
            "-O2",
            "-shared",
            "-fPIC",
            "-iquote",
            code.path.parent,
            "-o",
            out,
            "-x",
            "c",
            "-",
            "-lm",
        ]
        try:
            built = subprocess.run([*compiler, *map(str, options)], input=source, capture_output=True)
        except OSError as error:
            raise InputError(
                f"To fly {code.label} takes a C compiler, and {compiler[0]} did not start: {error.strerror}. "
                "Install gcc or clang, or name one in the variable CC."
            ) from error
        if built.returncode:
            said = built.stderr.decode(errors="replace").replace("<stdin>", code.label)
            raise InputError(f"{code.path} does not compile:\n{said[:1000]}")
        try:
            return ctypes.CDLL(str(out)), prefix
        except OSError as error:
            raise InputError(f"{code.path} compiles, but does not load: {error}") from error


def _names(library: ctypes.CDLL, prefix: str, kind: str) -> list[str]:
    try:
        count = ctypes.c_int.in_dll(library, f"{prefix}_{kind}_count").value
        texts = (ctypes.c_char_p * count).in_dll(library, f"{prefix}_{kind}s")
    except ValueError as error:
        raise InputError(f"The C file does not list its {kind}s as an export does: {error}") from error
    return [(text or b"").decode(errors="replace") for text in texts]


def _typed(labels: list[str], names: Any) -> list[Any]:
    """C has every label as text, though a table's may have been numbers."""
    for kind in () if all(label in names for label in labels) else (int, float):
        try:
            return [kind(label) for label in labels]
        except ValueError:
            continue
    return labels
