"""From a path to a table."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from recognizer.errors import InputError
from recognizer.files import PathLike, user_path
from recognizer.progress import task
from recognizer.tables import scots
from recognizer.tables.columns import Columns, Names, choose, match
from recognizer.tables.delimited import RowReader
from recognizer.tables.layout import Layout, default_names, find_layout
from recognizer.tables.table import Table

_HEAD_LINES = 300
_LARGE_BYTES = 2_000_000
_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: PathLike,
    *,
    features: Names | None = None,
    action: Names | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read states and their actions from CSV, TSV, dtControl's CSV or a SCOTS controller, gzipped or not.

    `action` names the action's column, or several; by default it is the one called "action", or the last.
    `features` names the state's columns; by default they are all the rest but a log's clock and remarks.
    `encoding` is needed only for text that is not Unicode, and `decimal` ("." or ",") where the numbers
    do not show it.
    """
    return _read(path, lambda layout: choose(layout, features, action), encoding, decimal)


def read_states(
    path: PathLike, feature_names: Sequence[str], *, encoding: str | None = None, decimal: str | None = None
) -> NDArray[np.float64]:
    """Read the columns `feature_names`, in that order, from any file that `read_table` takes."""
    return _read(path, lambda layout: match(layout, feature_names), encoding, decimal).states


def read_log(path: PathLike, features: Sequence[str], action: Names | None, inputs: Sequence[str]) -> Table:
    """Read a log of a plant with these features and inputs."""
    return _read(path, lambda layout: choose(layout, features if layout.named else None, action), None, None)


def _read(
    path: PathLike, pick: Callable[[Layout], Columns], encoding: str | None, decimal: str | None
) -> Table:
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is '.' or ',', not {decimal!r}.")
    with _opened(path, encoding) as lines:
        head = list(islice(lines, _HEAD_LINES))
        if head and head[0].startswith(scots.SIGNATURE):
            states, actions = scots.read_scots(chain(head, lines))
            layout = Layout(" ", [*default_names(states.shape[1]), "action"], False, 0, [], inputs=1)
            columns = pick(layout)
            if columns.actions not in ([], [states.shape[1]]):
                raise InputError("a SCOTS controller's action is its input. Leave out --action.")
            if columns.features != list(range(states.shape[1])):
                states = states.take(columns.features, axis=1)
        else:
            layout = find_layout(head)
            columns = pick(layout)
            states, actions = RowReader(layout, columns, decimal).read(
                chain(head[layout.lines_above :], lines)
            )
        if not len(states):
            raise InputError("it has no rows of data.")
    names = (
        tuple(layout.names[index] or f"column {index + 1}" for index in indices)
        for indices in (columns.features, columns.actions, columns.left_out)
    )
    return Table(states, actions, *names)


@contextmanager
def _opened(path: PathLike, encoding: str | None) -> Iterator[Iterator[str]]:
    """Give the file's lines, and turn whatever goes wrong with it into an error that names it."""
    try:
        with ExitStack() as stack:
            source = user_path(path)
            file = stack.enter_context(source.open("rb"))
            if file.peek(4).startswith(_WORKBOOKS):
                raise InputError("this is a workbook or a ZIP archive. Save the sheet as CSV UTF-8.")
            data = stack.enter_context(gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == _GZIP else file
            text = stack.enter_context(_decoded(data, encoding))
            size = source.stat().st_size
            if size < _LARGE_BYTES:
                yield text
            else:
                report = stack.enter_context(task(f"Reading {source.name}"))
                yield chain.from_iterable(_batches(text, lambda: report(file.tell() / size)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{path}: its encoding is not {encoding or 'UTF-8 or UTF-16'}. Save it as CSV UTF-8, or name the "
            "encoding with --encoding (encoding= in Python): cp1251 for Cyrillic, cp1252 for Western text."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short. Copy or save it again.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}.") from error


def _decoded(data: io.BufferedReader | gzip.GzipFile, encoding: str | None) -> io.TextIOWrapper:
    try:
        # The json module's call tells the Unicode encodings apart by their first bytes.
        return io.TextIOWrapper(data, encoding or json.detect_encoding(data.peek(4)), newline="")
    except LookupError:
        raise InputError(f"{encoding!r} is no text encoding. Try utf-8, cp1251 or cp1252.") from None


def _batches(text: io.TextIOWrapper, report: Callable[[], None]) -> Iterator[list[str]]:
    while batch := text.readlines(1 << 20):
        report()
        yield batch
