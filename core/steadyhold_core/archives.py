"""The file of a run, a campaign or a certificate: NumPy's .npz with a JSON header. Opening one runs no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike, replacing, user_path


class ArchiveFormat(NamedTuple):
    kind: str
    version: int
    command: str
    """The one that writes such a file."""
    is_compressed: bool = False

    def write(self, path: PathLike, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        text = json.dumps({"format": f"steadyhold-{self.kind}", "version": self.version, **header})
        save = np.savez_compressed if self.is_compressed else np.savez
        with replacing(path) as scratch, scratch.open("wb") as file:
            save(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def is_archive(path: PathLike) -> bool:
    try:
        with user_path(path).open("rb") as file:
            return file.read(2) == b"PK"
    except OSError:
        return False


@contextmanager
def open_archive(path: PathLike, *formats: ArchiveFormat) -> Iterator[tuple[str, dict[str, Any], Any]]:
    """Give its kind, header and arrays. Whatever the block raises is taken for a fault of the file."""
    versions = {each.kind: each.version for each in formats}
    wanted = " or ".join(versions)
    remedy = f"`steadyhold {formats[0].command} SCENARIO --out FILE` writes one."
    try:
        with user_path(path).open("rb") as file:
            if not is_archive(path):
                raise InputError(f"this is not a recorded {wanted}. {remedy}")
            arrays = np.load(file, allow_pickle=False)
            header = json.loads(arrays["header"].tobytes())
            kind = header["format"].removeprefix("steadyhold-")
            if kind not in versions:
                raise InputError(f"this is a recorded {kind}, not a {wanted}. {remedy}")
            if header["version"] != versions[kind]:
                raise InputError(
                    f"this is {header['format']} version {header['version']}, and this Steadyhold reads "
                    f"version {versions[kind]}. Upgrade Steadyhold."
                )
            yield kind, header, arrays
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from error
    except Exception as error:  # zipfile, NumPy and JSON each have their own errors for damaged bytes.
        raise InputError(
            f"{path}: this {wanted} is damaged ({error!r}). Make it again, or restore a copy."
        ) from error
