"""The arguments and options of the commands that simulate a scenario."""

import os
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Annotated

import typer

import steadyhold as sh
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike, check_writable, user_path

ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A TOML file, or a shipped scenario's name.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, such as plant.sink=0.002."),
]
ControllerName = Annotated[
    str | None,
    typer.Option(
        "--controller", metavar="NAME|FILE", help="A name from `steadyhold list`, or a .json, .py or .c file."
    ),
]
RunIndex = Annotated[int, typer.Option("--run", min=0, help="Which run of the seed's campaign to simulate.")]
CodeFiles = Annotated[
    list[Path] | None,
    typer.Option("--code", metavar="FILE.py", help="A plant or controller file that the run used."),
]


def open_scenario(name: str, settings: list[str] | None) -> "sh.Scenario":
    from steadyhold_scenarios.loader import parse_setting

    return sh.scenario(name, dict(map(parse_setting, settings or ())))


def check_output(out: Path | None, *inputs: object, scenario: "sh.Scenario | None" = None) -> None:
    """An output must be writable, and must not replace a file that the command reads."""
    if out is None:
        return
    check_writable(out)
    if scenario and user_path(out).resolve().exists():  # Finding them loads the plant.
        inputs += tuple(scenario.files_drawn_on)
    for source in map(str, filter(None, inputs)):
        # A function in a file is given as file.py:function.
        for name in (source, source.rpartition(":")[0]):
            if os.path.isfile(user_path(name)) and _is_same_file(out, name):  # noqa: PTH113
                raise InputError(f"{out} would overwrite the input {name}. Give another name.")


def check_outputs(
    outs: dict[str, Path | None], *inputs: object, scenario: "sh.Scenario | None" = None
) -> None:
    """As `check_output`, for several options that must also name different files."""
    given = [(option, path) for option, path in outs.items() if path]
    for (one, path), (other, other_path) in combinations(given, 2):
        if _is_same_file(path, other_path):
            raise InputError(f"{one} and {other} are both {path}. Give each a file of its own.")
    for _, path in given:
        check_output(path, *inputs, scenario=scenario)


def _is_same_file(one: PathLike, other: PathLike) -> bool:
    """By any spelling or link, and whether or not it exists yet."""
    with suppress(OSError, RuntimeError):  # One of them does not exist, or is a loop of links.
        first, second = user_path(one).resolve(), user_path(other).resolve()
        return first == second or first.samefile(second)
    return False
