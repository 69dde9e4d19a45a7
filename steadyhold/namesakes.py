"""Living beside a user's own `sim.py`, `controllers.py`, `scenarios.py` or `recognizer.py`.

Python looks in a script's folder first, so such a file would hide Steadyhold's package of that name. Where one does,
the name goes to the package, and `import` statements outside Steadyhold are led to the user's file under an alias.
Where none does, nothing here has any effect.

Two modules cannot share a name in `sys.modules`, and finders are not told who imports. Only `__import__` is.
"""

import builtins
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

_ROOT = Path(__file__).resolve().parents[1]
_PACKAGES = ("recognizer", "sim", "controllers", "scenarios")
_FOLDERS = {_ROOT / name for name in (*_PACKAGES, "steadyhold")}
_ALIAS = "_users_"

_hidden: dict[str, str] = {}
"""For each name that a user's file has too, that file."""
_usual_import = builtins.__import__


def claim_package_names() -> None:
    for name in _PACKAGES:
        found = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
        if found is None or found.origin is None or _is_ours(found.origin):
            continue
        _hidden[name] = found.origin
        for loaded in [key for key in sys.modules if key.partition(".")[0] == name]:
            _move_to_alias(sys.modules.pop(loaded), loaded)
        _load(PathFinder.find_spec(name, [str(_ROOT)]))
    if _hidden:
        builtins.__import__ = _import


def _move_to_alias(module: ModuleType, name: str) -> None:
    sys.modules[_ALIAS + name] = module
    # It may be what is importing Steadyhold. Python then fetches it by this name once it has run.
    if module.__spec__ is not None:
        module.__name__ = module.__spec__.name = _ALIAS + name
        module.__package__ = module.__spec__.parent


def _import(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    top = name.partition(".")[0]
    is_statement = not isinstance(fromlist, list)  # pickle passes a list, and means the module's real name.
    if top in _hidden and not level and is_statement and globals and not _is_ours(globals.get("__file__")):
        if _ALIAS + top not in sys.modules:
            _load(spec_from_file_location(_ALIAS + top, _hidden[top]))
        name = _ALIAS + name
    return _usual_import(name, globals, locals, fromlist, level)


def _is_ours(file: str | None) -> bool:
    return file is not None and not _FOLDERS.isdisjoint(Path(file).resolve().parents)


def _load(spec: ModuleSpec | None) -> None:
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise
