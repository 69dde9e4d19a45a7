"""The keys of a scenario that name files, and what a file that may be shared keeps of those names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_KEYS = ("plant.model", "controller", "synthesis.table")


def with_files_renamed(values: Mapping[str, Any], rename: Callable[[str], str], table: str = "") -> Any:
    """A copy of a document, or of its dotted overrides, with `rename` applied to each file that it names."""
    renamed = dict(values)
    for key, value in values.items():
        place = f"{table}{key}"
        if isinstance(value, Mapping):
            renamed[key] = with_files_renamed(value, rename, f"{place}.")
        elif place in _KEYS and isinstance(value, str) and _is_file(place, value):
            renamed[key] = rename(value)
    return renamed


def shareable(reference: str) -> str:
    """An absolute path tells of one machine and serves on no other, so only its name is kept."""
    return Path(reference).name if Path(reference).is_absolute() else reference


def _is_file(key: str, value: str) -> bool:
    """A model or a controller may be a plain name."""
    return key == "synthesis.table" or bool(Path(value).suffix) or Path(value).name != value
