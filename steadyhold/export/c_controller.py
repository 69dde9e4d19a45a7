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
from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import action_indices, feature_columns
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.user_code import UserCode
from steadyhold_sim.loop.policy import Policy

_DECIDE = re.compile(
    rb"\bint\s+(\w+)_decide\s*\(\s*const\s+(double|float|int32_t|int16_t)\s*\*\s*\w+\s*\)\s*\{"
)
_OPTIONS = ("-std=c99", "-O2", "-shared", "-fPIC")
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
_STEPPING_LANES = """
const int {p}_memory_bytes = sizeof({p}_memory);
void {p}_step_lanes(char *memories, int stride, int is_first, const double *values, const double *moved,
                    int *actions, int lanes)
{{
    {real} readings[{p}_reading_count], target[{p}_target_count];
    for (int k = 0; k < {p}_target_count; ++k) target[k] = {target};
    for (int lane = 0; lane < lanes; ++lane) {{
        {p}_memory *memory = ({p}_memory *)(memories + (long)lane * stride);
        if (is_first) {p}_start(memory);
        else if (actions[lane] >= 0) memory->action = actions[lane];
        for (int k = 0; k < {p}_reading_count; ++k) readings[k] = {reading};
        actions[lane] = {p}_step(memory, readings, target);
    }}
}}
"""


class CFileController(Controller):
    model: UserCode
    scenario: Scenario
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
        places = np.array(action_indices(_typed(labels, scenario.actions), scenario.actions, self.name))
        if hasattr(library, f"{prefix}_step_lanes"):
            return self._stepping_policy(places)
        columns = feature_columns(features, scenario.output_names, source="the scenario's readings")

        def decide(_params: Any, _memory: Floats, measured: Floats, action: Indices) -> None:
            states, found = np.ascontiguousarray(measured[columns].T), np.empty(len(action), np.intc)
            _compiled(code)[0][f"{prefix}_lanes"](states.ctypes, found.ctypes, len(found))
            self._command(found, places, action)

        return Policy(decide)

    def _command(self, found: Indices, places: Integers, action: Indices) -> None:
        """Where C made no decision, the last action stays."""
        if found.max() >= len(places):
            raise InputError(
                f"{self.model.label} returned {found.max()}, and it lists {len(places)} actions."
            )
        action[found >= 0] = places[found[found >= 0]]

    def _stepping_policy(self, places: Integers) -> Policy:
        """For a file with an estimator. Each run's C struct is kept in the policy's memory."""
        code, scenario, (library, prefix) = self.model, self.scenario, _compiled(self.model)
        readings, targets = (_names(library, prefix, kind) for kind in ("reading", "target"))
        columns = feature_columns(readings, scenario.output_names, source="the scenario's readings")
        moved, own = (
            feature_columns(targets, scenario.feature_names),
            np.full(len(scenario.actions), -1, np.intc),
        )
        own[places] = np.arange(len(places))

        def decide(_params: Any, memory: Floats, measured: Floats, action: Indices) -> None:
            step, structs, found = int(memory[0, 0]), memory[1:].T.copy(), own[action]
            (shift,) = scenario.schedule.shifts(np.array([step]))
            values = np.ascontiguousarray((measured.T + scenario.sensors.by_output(shift))[:, columns])
            arguments = structs.ctypes, structs.strides[0], step == 0, values.ctypes, shift[moved].ctypes
            _compiled(code)[0][f"{prefix}_step_lanes"](*arguments, found.ctypes, len(found))
            self._command(found, places, action)
            memory[0], memory[1:] = step + 1, structs.T

        size = ctypes.c_int.in_dll(library, f"{prefix}_memory_bytes").value
        return Policy(decide, memory={"step": 1, "struct": -(-size // 8)})


@cache
def _compiled(code: UserCode) -> tuple[ctypes.CDLL, str]:
    found = _DECIDE.search(code.source)
    if found is None:
        raise InputError(f"{code.path} defines no PREFIX_decide. Give a file that `steadyhold export` wrote.")
    prefix, number = found[1].decode(), found[2].decode()
    is_fixed = number.startswith("int")
    convert = f"{prefix}_count(k, " if is_fixed else f"({number})("
    source = code.source + _LANES.format(p=prefix, number=number, convert=convert).encode()
    if re.search(rb"\bint\s+%b_step\s*\(" % found[1], code.source):
        real, reading, target = number, "*values++", f"{prefix}_first_target[k].value + ({number})moved[k]"
        if is_fixed:
            real, reading = "int32_t", f"{prefix}_count_reading(k, *values++)"
            target = f"{prefix}_count_target(k, (double){prefix}_count_target_scales[k].origin + moved[k])"
        source += _STEPPING_LANES.format(p=prefix, real=real, reading=reading, target=target).encode()
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        out = Path(folder) / "controller.so"
        options = [*_OPTIONS, "-iquote", code.path.parent, "-o", out, "-x", "c", "-", "-lm"]
        try:
            built = subprocess.run([*compiler, *map(str, options)], input=source, capture_output=True)
        except OSError as error:
            raise InputError(
                f"To run {code.label} takes a C compiler, and {compiler[0]} did not start: {error.strerror}. "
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
