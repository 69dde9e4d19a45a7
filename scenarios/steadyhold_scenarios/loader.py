"""Finding a scenario's file and reading it, with its base and any overrides, into one document."""

import copy
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import user_path
from steadyhold_scenarios.references import with_files_renamed

Document = dict[str, Any]

SHIPPED = Path(__file__).with_name("shipped")
_LARGEST_FILE = 4 * 2**20
_SPELLING = (
    "Write a number as 0.5 or 5e-1, with no arithmetic or units; a path with / and not \\; "
    'and text, or a key such as "x+", in straight quotes.'
)


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def shipped_path(name: str) -> Path:
    return SHIPPED / f"{name}.toml"


def locate(source: str, folder: Path = Path(), children: Collection[Path] = ()) -> Path:
    """The file at a path from `folder`, or else a shipped scenario's.

    A user's NAME.toml hides the shipped NAME, except from the `children` that it is itself among: a spinner.toml
    may have the base "spinner".
    """
    path = folder / user_path(source)
    if source in shipped_names():
        own = Path(f"{path}.toml")
        return own if os.path.isfile(own) and own.resolve() not in children else shipped_path(source)  # noqa: PTH113
    for candidate in (path, Path(f"{path}.toml")):
        if candidate.is_file():
            return candidate
    raise InputError(
        f"{source}: no such scenario file or shipped scenario. {suggest(source, shipped_names())}"
    )


def read_document(path: Path) -> Document:
    return read_with_bases(path)[0]


def read_with_bases(path: Path, children: tuple[Path, ...] = ()) -> tuple[Document, tuple[Path, ...]]:
    """Read a scenario over its `base`, and give the files read. Those it names become relative to its folder."""
    return over_base(_parse(path), path, children)


def over_base(
    document: Document, path: Path, children: tuple[Path, ...] = ()
) -> tuple[Document, tuple[Path, ...]]:
    """As `read_with_bases`, for a `document` that is taken to be at `path`."""
    chain = (*children, path.resolve())
    base = document.pop("base", None)
    if base is None:
        return document, chain
    try:
        base_path = locate(str(base), path.parent, chain)
    except InputError as error:
        raise InputError(f"{path}: base = {error}") from None
    if base_path.resolve() in chain:
        raise InputError(f"{path}: base = {base!r} leads back to this file. Name another scenario.")
    inherited, chain = read_with_bases(base_path, chain)
    folder = SHIPPED if base_path.parent == SHIPPED else user_path(str(base)).parent
    inherited = with_files_renamed(inherited, lambda name: (folder / user_path(name)).as_posix())
    for own in ("title", "expect"):
        inherited.pop(own, None)
    _make_way(inherited, document)
    for key, value in document.items():
        # Tables merge key by key, but a set of actions, and a law made for them, is replaced whole.
        merges = isinstance(value, dict) and isinstance(inherited.get(key), dict)
        inherited[key] = inherited[key] | value if merges and key not in ("actions", "switching") else value
    return inherited, chain


def overridden(document: Document, overrides: Mapping[str, Any]) -> Document:
    """A copy with each dotted key, such as `plant.sink` or `events.0.time`, set to its value."""
    document = copy.deepcopy(document)
    _make_way(document, {"inputs" if key.startswith("inputs.") else key for key in overrides})
    for key, value in overrides.items():
        holder: Any = document
        parts = key.split(".", 1) if key.startswith("actions.") else key.split(".")
        for depth, part in enumerate(parts):
            place: str | int = part
            if isinstance(holder, list) and part.isdecimal() and int(part) < len(holder):
                place = int(part)
            elif not isinstance(holder, dict):
                inside = (
                    f"has the items 0 to {len(holder) - 1}" if isinstance(holder, list) else "is one value"
                )
                raise InputError(f"cannot set {key}: {'.'.join(parts[:depth])} {inside}.")
            if depth == len(parts) - 1:
                holder[place] = as_toml_value(value)
            else:
                holder = holder.setdefault(place, {}) if isinstance(holder, dict) else holder[place]
    return document


def parse_setting(setting: str) -> tuple[str, Any]:
    """Split `KEY=VALUE`. The value is read as in a TOML file; a bare word is text."""
    key, separator, text = setting.partition("=")
    if not separator or not key.strip():
        raise InputError(f"{setting!r} is not KEY=VALUE, such as plant.sink=0.002.")
    try:
        return key.strip(), tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        try:
            return key.strip(), float(text)  # TOML has no .5 or 5.
        except ValueError:
            return key.strip(), text.strip()


def as_toml_value(value: Any) -> Any:
    """Tuples, paths and NumPy values as a TOML file would have them."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: as_toml_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_toml_value(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _make_way(document: Document, new_keys: Collection[str]) -> None:
    """`[inputs]` and `[actions]` each take the other's place. The inputs keep their names."""
    if "inputs" in new_keys:
        document.pop("actions", None)
    elif "actions" in new_keys and isinstance(inputs := document.pop("inputs", None), dict):
        plant, actuators = document.get("plant"), document.get("actuators", {})
        # Of the plants that go by a bare name, all but "linear" have their own names for their inputs.
        is_users = isinstance(plant, dict) and not re.fullmatch(r"(?!linear)\w+", str(plant.get("model", "")))
        if is_users and isinstance(actuators, dict):
            document["actuators"] = {"names": list(inputs)} | actuators


def _parse(path: Path) -> Document:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{path}: a scenario file may be {_LARGEST_FILE >> 20} MB at most. Is this one?")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise _not_toml(path, f"byte {error.start} is not UTF-8. Save a scenario as UTF-8 text.") from error
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        raise _not_toml(
            path, f"not valid TOML: {error}." + (f"\n  {line[:100]!r}\n{_SPELLING}" if line else "")
        ) from error


def _not_toml(path: Path, problem: str) -> InputError:
    if path.suffix.lower() in (".py", ".json", ".csv", ".run", ".campaign"):
        problem = (
            "this is not a scenario, which is a TOML file. A scenario names its plant in plant.model, "
            "a controller goes after --controller, and `replay` or `report` opens a record."
        )
    return InputError(f"{path}: {problem}")
