"""Users' paths, and writing a file whole or not at all."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from steadyhold_core.errors import InputError

PathLike = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """Expand `~`. A name that only starts with one, as `~$log.csv` does, stays; `Path.expanduser` would raise."""
    if "\0" in os.fspath(path):
        raise InputError(f"{path!r}: a file's name cannot hold a null character.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path with the same suffix, which takes the place of `path` if the block succeeds."""
    with _writing_to(path) as target:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{secrets.token_hex(6)}.part{Path(path).suffix}")
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def check_writable(path: PathLike) -> None:
    """Fail now, and not after long work, if `replacing(path)` would. This leaves nothing behind."""
    with _writing_to(path) as target:
        folder = next(parent for parent in target.parents if parent.exists())
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")


@contextmanager
def _writing_to(path: PathLike) -> Iterator[Path]:
    try:
        target = user_path(path)
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: this is a folder or a device. Give the name of a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"{path}: this file is read-only. Give another name.")
        yield target.resolve()  # Write through a link, not over it.
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}.") from error


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from error
