"""Steadyhold: synthesize a short list of control rules for a plant, simulate it, prove it and export it as C."""

import ast
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# Names load on first use, so that `steadyhold --help` imports neither NumPy nor numba. This is `lazy_loader`'s
# scheme, but its stubs cannot name another package, and many of these names live in one.
_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_HOMES = {alias.name: line.module for line in _STUB.body for alias in line.names}

# `help` and `import *` load every listed name, which must not fail for want of an extra.
__all__ = [name for name, home in _HOMES.items() if home != "steadyhold.gym" or find_spec("gymnasium")]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'steadyhold' has no attribute {name!r}")
    # Unlike `import_module`, this also finds a name that is a package, such as `avo`.
    globals()[name] = value = getattr(__import__(_HOMES[name], fromlist=[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
