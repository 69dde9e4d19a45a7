"""Keeping machine code on disk, under a name that changes with the source."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from steadyhold_core import PACKAGES


@cache
def source_digest(module_name: str) -> str:
    """Hash a module's source with that of the Steadyhold modules whose functions and classes it imports."""
    found = {module_name}
    pending = [module_name]
    while pending:
        for value in list(vars(sys.modules[pending.pop()]).values()):
            name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if isinstance(name, str) and name.partition(".")[0] in PACKAGES and name not in found:
                found.add(name)
                pending.append(name)
    return hashlib.sha256(b"".join(_source(name) for name in sorted(found))).hexdigest()


@cache
def _source(module_name: str) -> bytes:
    return Path(inspect.getfile(sys.modules[module_name])).read_bytes()


def awaits_compiling(kernel: Any) -> bool:
    """Whether its machine code could be kept on disk, and none is yet."""
    folder = kernel.stats.cache_path
    return bool(folder) and not any(Path(folder).glob(f"*{kernel.py_func.__qualname__}*"))


class _CheckedFile(IndexDataCacheFile):  # type: ignore[misc]
    """Keeps a checksum and the key beside the machine code.

    numba would run code with a flipped bit, or code for other types that a rival process saved under the same number.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((key, data))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        checksum, payload = super().load(key) or (None, b"")
        if hashlib.sha256(payload).digest() != checksum:
            return None
        saved_key, data = pickle.loads(payload)
        return data if saved_key == key else None


class ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A damaged cache or a full disk costs a compilation, never the job."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFile

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            # numba would first import all that it can compile, SciPy included. Loading needs only its runtime.
            rtsys.initialize(target_context)
            import_module("numba.cpython.hashing")  # It defines symbols that code with a dict links to.
            return self._load_overload(signature, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # It reads the index first, which may be damaged and not replaceable.
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # The name already tells closures apart; numba's pickle of one differs from process to process.
        return tuple(getattr(signature, "args", signature)), codegen.magic_tuple()
