"""Slow results kept on disk, under a key of their inputs and of Steadyhold's own code.

The cache only ever saves time: where it is damaged or cannot be written, the result is made again.
"""

import hashlib
import io
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from steadyhold_core import PACKAGES
from steadyhold_core.errors import InputError
from steadyhold_core.files import replacing
from steadyhold_core.provenance import folder_of
from steadyhold_scenarios.scenario import Scenario

Arrays = dict[str, NDArray[Any]]

_NOT_DESIGNED_FOR = {"title", "expect", "controller", "duration", "events", "requirements", "synthesis"}
_NOT_DESIGNED_FOR |= {"partitions", "potential", "template", "alarm"}  # Each is in its own method's key.


def folder() -> Path:
    return Path(os.environ.get("STEADYHOLD_CACHE") or user_cache_path("steadyhold", appauthor=False))


def key_of(*inputs: Any) -> str:
    return hashlib.sha256(json.dumps([code_digest(), *inputs], default=str).encode()).hexdigest()[:32]


def design_key(scenario: Scenario, *more: Any) -> str:
    """Changes with everything that a controller made for the scenario depends on."""
    world = scenario.design_world
    return key_of(
        scenario.spec.model_dump(exclude=_NOT_DESIGNED_FOR, warnings=False),
        world.plant.key,
        world.steps,
        *([world.cost.rest.tolist(), world.cost.error.tolist()] if world.cost.switch.any() else []),
        *(target.tolist() for target in world.targets),
        *([world.region.envelope.tolist()] if world.targets else []),
        *more,
    )


@cache
def code_digest() -> str:
    """Hash all the code that results depend on: every package but the front ends."""
    packages = [name for name in PACKAGES if name != "steadyhold"] + [__package__]
    files = [path for name in packages for path in sorted(folder_of(name).rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes().replace(b"\r\n", b"\n") for path in files)).hexdigest()


def kept_arrays(
    key: str, make: Callable[[], Arrays], is_stale: Callable[[Arrays], bool] = lambda _: False
) -> Arrays:
    path = folder() / f"{key}.npz"
    arrays = read_arrays(path)
    if arrays is None or is_stale(arrays):
        arrays = make()
        write_arrays(path, arrays)
    return arrays


def kept_document(key: str, make: Callable[[], Any]) -> Any:
    """Keep anything that JSON holds."""
    stored = kept_arrays(key, lambda: {"json": np.frombuffer(json.dumps(make()).encode(), np.uint8)})
    return json.loads(stored["json"].tobytes())


def read_arrays(path: Path) -> Arrays | None:
    with suppress(OSError):
        stored = path.read_bytes()
        payload, checksum = stored[:-32], stored[-32:]
        if hashlib.sha256(payload).digest() == checksum:
            return dict(np.load(io.BytesIO(payload)))
    return None


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    payload = io.BytesIO()
    np.savez(payload, **arrays)
    payload.write(hashlib.sha256(payload.getbuffer()).digest())
    with suppress(InputError), replacing(path) as scratch:
        scratch.write_bytes(payload.getbuffer())
