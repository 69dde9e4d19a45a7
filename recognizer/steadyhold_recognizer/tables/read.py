"""From a path to a table."""

import gzip
import io
import json
import zlib
from collections.abc import Sequence

from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike, user_path
from steadyhold_recognizer.names import generated_names
from steadyhold_recognizer.tables import scots
from steadyhold_recognizer.tables.columns import Request, choose, doubt_about
from steadyhold_recognizer.tables.delimited import RowReader
from steadyhold_recognizer.tables.layout import FileLayout, find_layout
from steadyhold_recognizer.tables.table import Table, check_size

Names = str | Sequence[str]

_MOST_CHARACTERS = 2**32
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
    return _read(path, Request(_listed(features), _listed(action)), encoding, decimal)


def read_states(
    path: PathLike, features: Sequence[str], *, encoding: str | None = None, decimal: str | None = None
) -> Table:
    """Read the columns `features`, in that order and with no actions, from any file that `read_table` takes."""
    return _read(path, Request(features, (), may_go_by_place=True), encoding, decimal)


def read_log(path: PathLike, features: Sequence[str], action: str | None, inputs: Sequence[str]) -> Table:
    """Read a log of a plant with these features and inputs."""
    return _read(path, Request(features, _listed(action), inputs, may_go_by_place=True), None, None)


def _listed(names: Names | None) -> list[str] | None:
    return list(map(str, [names] if isinstance(names, str) else () if names is None else names)) or None


def _read(path: PathLike, request: Request, encoding: str | None, decimal: str | None) -> Table:
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is '.' or ',', not {decimal!r}.")
    try:
        lines = _lines(path, encoding)
        if lines and lines[0].startswith(scots.SIGNATURE):
            states, actions = scots.read_scots(lines)
            layout = FileLayout(" ", [*generated_names(states.shape[1]), "action"], 0, [], inputs=1)
            columns, doubt = choose(layout, request), ""
            if columns.actions not in ([], [states.shape[1]]):
                raise InputError("a SCOTS controller's action is its input. Leave out --action.")
            states = states.take(columns.features, axis=1)
        else:
            layout = find_layout(lines, [*(request.features or ()), *(request.action or ())])
            columns = choose(layout, request)
            check_size(len(lines) - layout.lines_above, len(columns.features))
            states, labels, codes = RowReader(lines, layout, columns, decimal).read()
            actions, doubt = labels[codes], doubt_about(layout, columns, len(set(labels)), len(codes))
        if not len(states) or (doubt and columns.is_action_guessed and len(states) > 2):
            raise InputError(doubt if len(states) else "it has no rows of data.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    features, action_names, left_out = (
        tuple(layout.names[index] or f"column {index + 1}" for index in indices) for indices in columns[:3]
    )
    return Table(states, actions, features, action_names, left_out, tuple(layout.passed_over), doubt)


def _lines(path: PathLike, encoding: str | None) -> list[str]:
    try:
        with user_path(path).open("rb") as file:
            if file.peek(4).startswith(_WORKBOOKS):
                raise InputError("this is a workbook or a ZIP archive. Save the sheet as CSV UTF-8.")
            data = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP else file
            # The json module's call tells the Unicode encodings apart by their first bytes.
            with io.TextIOWrapper(data, encoding or json.detect_encoding(data.peek(4)), newline="") as text:
                lines = text.readlines(_MOST_CHARACTERS)
                if text.read(1):
                    raise InputError(f"it has over {_MOST_CHARACTERS:,} characters. Take fewer rows.")
            while lines and lines[-1].isspace():
                lines.pop()
            return lines
    except LookupError:
        raise InputError(f"{encoding!r} is no text encoding. Try utf-8, cp1251 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(
            f"its encoding is not {encoding or 'UTF-8 or UTF-16'}. Save it as CSV UTF-8, or name the "
            "encoding with --encoding (encoding= in Python): cp1251 for Cyrillic, cp1252 for Western text."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError("the gzip file is damaged or cut short. Copy or save it again.") from error
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}.") from error
