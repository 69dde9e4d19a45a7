"""Controller files: JSON with a format, a version, and a kind that names the classifier inside."""

import json
from collections.abc import Collection, Mapping
from importlib import import_module
from typing import Any

from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import PathLike, user_path, write_text

FORMAT = "steadyhold-controller"
VERSION = WITH_ESTIMATOR = 3
"""The newest that is read. A file has the least version that can hold it: 2 is for signals and several
lists, and 3 for an estimator."""

# Each class has `to_dict`, which starts from `header(kind)`, and `from_dict`.
KINDS = {
    "rule-list": ("steadyhold_recognizer.rules.rule_list", "Recognizer"),
    "partitions": ("steadyhold_recognizer.methods.partitions.random_partitions", "Partitions"),
    "potential": ("steadyhold_recognizer.methods.approximation.potential", "Potential"),
    "separating": ("steadyhold_recognizer.methods.approximation.separating", "SeparatingFunction"),
    "committee": ("steadyhold_recognizer.methods.approximation.separating", "Committee"),
    "template": ("steadyhold_recognizer.methods.templates.template", "Template"),
    "zhegalkin": ("steadyhold_recognizer.methods.templates.zhegalkin", "Zhegalkin"),
}


def load(path: PathLike, kinds: Mapping[str, tuple[str, str]] = KINDS) -> Any:
    """Read a saved classifier of any kind. This never executes code."""
    try:
        document = json.loads(user_path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}.") from error
    except (ValueError, RecursionError) as error:
        if user_path(path).suffix == ".toml":
            raise InputError(
                f"{path}: this is a scenario, not a controller file. `steadyhold synth` saves one with --out."
            ) from error
        raise InputError(
            f"{path}: this is damaged, or not a controller file: it is not JSON ({error})."
        ) from error
    try:
        return from_dict(document, kinds)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def from_dict(document: Any, kinds: Mapping[str, tuple[str, str]] = KINDS) -> Any:
    """Rebuild a classifier of any kind from what its `to_dict` gave."""
    module, name = kinds[kind_of(document, kinds)]
    return getattr(import_module(module), name).from_dict(document)


def header(kind: str, version: int = 1) -> dict[str, Any]:
    return {"format": FORMAT, "version": version, "kind": kind}


def kind_of(document: Any, kinds: Collection[str]) -> str:
    """Check a document's header, and give its kind, which must be one of `kinds`."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(
            f'This is not a controller: it lacks "format": "{FORMAT}". `steadyhold fit` writes one.'
        )
    if document.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"The controller has version {document.get('version')!r}, and this Steadyhold reads up to version "
            f"{VERSION}. Upgrade Steadyhold, or fit the controller again."
        )
    kind = str(document.get("kind"))
    if kind not in kinds:
        raise InputError(f"The controller is of kind {kind!r}. {suggest(kind, kinds)}")
    return kind


def save(path: PathLike, document: dict[str, Any]) -> None:
    """Write a document with a line for each key, and for each record of a list such as the rules."""

    def worded(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n  " + ",\n  ".join(map(worded, value)) + "\n ]"
        return json.dumps(value, allow_nan=False)

    write_text(
        path, "{\n" + ",\n".join(f' "{key}": {worded(value)}' for key, value in document.items()) + "\n}\n"
    )
