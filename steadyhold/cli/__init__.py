"""The command line. Each module here adds its commands to `app`, and imports heavy libraries late."""

import io
import sys
import warnings

from steadyhold.cli import designing, methods, proving, reporting, simulating, tables, viewing  # noqa: F401
from steadyhold.cli.app import app
from steadyhold.cli.console import BAD_INPUT, showing_progress, tell
from steadyhold.cli.stopping import stopping_tidily
from steadyhold_core.errors import InputError, PlantError


def main(arguments: list[str] | None = None) -> None:
    """Run one command, and exit with 0 (done), 1 (it did not pass) or 2 (bad input)."""
    sys.stderr = sys.stderr or io.StringIO()  # It is None where it was closed.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console that lacks a character must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with stopping_tidily(), showing_progress(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"note: {message}")
            app(arguments, prog_name="steadyhold")
    except (InputError, PlantError) as error:
        tell(f"error: {error}")
        sys.exit(BAD_INPUT)
    except MemoryError:
        tell("error: there is not enough memory for this. Try a shorter duration, or fewer runs or rows.")
        sys.exit(BAD_INPUT)
    except OSError as error:  # Such as a name too long to look up, or a folder that may not be entered.
        tell(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}.")
        sys.exit(BAD_INPUT)
