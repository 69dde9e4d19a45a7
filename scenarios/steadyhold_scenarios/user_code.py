"""A user's function: in a Python file, named as `file.py` or `file.py:function`, or given as an object."""

import hashlib
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import user_path
from steadyhold_scenarios.imports import Imports

# `dataclasses` looks a function's module up by name. An empty one serves for every user's file.
_MODULE = "steadyhold_user_code"
sys.modules[_MODULE] = ModuleType(_MODULE)


def names_python_file(reference: str) -> bool:
    return split_reference(reference)[0].endswith(".py")


@dataclass(frozen=True)
class GivenFunction:
    """A plant's function that came as an object. A document holds only its label."""

    function: Callable[..., Any]
    name: str
    is_map: bool
    sha256: ClassVar[None] = None

    @classmethod
    def of(cls, function: Callable[..., Any], is_map: bool = False) -> "GivenFunction":
        name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))[:100]
        return cls(function, name, is_map or name == "step")

    @property
    def label(self) -> str:
        return f"<{'step' if self.is_map else 'function'} {self.name}>"

    def locate(self, _error: BaseException) -> str:
        return self.label


def given_function(label: str) -> tuple[str, bool] | None:
    """If `label` is that of a `GivenFunction`, its name and whether it is a map."""
    found = re.fullmatch(r"<(step|function) (\w*)>", label)
    return (found[2], found[1] == "step") if found else None


@dataclass(frozen=True)
class UserCode:
    path: Path
    function: str | None
    source: bytes

    @classmethod
    def read(cls, reference: str, folder: Path) -> "UserCode":
        """Read the file; nothing in it runs until `load`."""
        file, function = split_reference(reference)
        path = folder / user_path(file)
        try:
            return cls(path, function, path.read_bytes())
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}.") from error

    @property
    def label(self) -> str:
        return self.path.name + (f":{self.function}" if self.function else "")

    @property
    def sha256(self) -> str:
        # Git may rewrite line ends on another machine, and that changes no code.
        return hashlib.sha256(self.source.replace(b"\r\n", b"\n")).hexdigest()

    def load(self, usual_names: Sequence[str], imports: Imports) -> tuple[str, Callable[..., Any]]:
        """Run the file afresh and find the function: the named one, else the first usual one, else the only one."""
        module = ModuleType(_MODULE)
        module.__file__ = str(self.path.resolve())
        try:
            with imports.watching():
                exec(compile(self.source, module.__file__, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            problem = f"{self.locate(error)}: loading it raised {type(error).__name__}: {error}"
            raise InputError(problem) from error
        defined = [
            name
            for name, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        usual = (name for name in usual_names if callable(vars(module).get(name)))
        name = self.function or next(usual, defined[0] if len(defined) == 1 else usual_names[0])
        function = getattr(module, name, None)
        if not callable(function):
            hint = suggest(name, defined) if defined else ""
            raise InputError(
                f"{self.path} has no function {name}. Name one as {self.path.name}:FUNCTION. {hint}"
            )
        return name, function

    def locate(self, error: BaseException) -> str:
        """The file, with the last line of it that `error` passed through."""
        here = str(self.path.resolve())
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == here
        ]
        return f"{self.path}, line {lines[-1]}" if lines else str(self.path)


def split_reference(reference: str) -> tuple[str, str | None]:
    file, separator, function = reference.rpartition(".py:")
    return (f"{file}.py", function) if separator else (reference, None)
