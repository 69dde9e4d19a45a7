"""A function in a user's Python file, named as `file.py` or `file.py:function`."""

import hashlib
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import user_path
from steadyhold_scenarios.imports import Imports

# `dataclasses` looks a function's module up by name. An empty one serves for every user's file.
_MODULE = "steadyhold_user_code"
sys.modules[_MODULE] = ModuleType(_MODULE)


def names_python_file(reference: str) -> bool:
    return split_reference(reference)[0].endswith(".py")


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

    def load(self, usual_name: str, imports: Imports) -> Callable[..., Any]:
        """Run the file afresh and return the function: the named one, else `usual_name`, else the only one."""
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
        name = self.function or (
            defined[0] if len(defined) == 1 and usual_name not in vars(module) else usual_name
        )
        function = getattr(module, name, None)
        if not callable(function):
            hint = suggest(name, defined) if defined else ""
            raise InputError(
                f"{self.path} has no function {name}. Name one as {self.path.name}:FUNCTION. {hint}"
            )
        return function  # type: ignore[no-any-return]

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
