"""Whose code a file is, and what a piece of code names."""

import sysconfig
from functools import cache
from importlib import import_module
from pathlib import Path
from types import CodeType

from steadyhold_core import PACKAGES


@cache
def is_in_library(file: str) -> bool:
    """Whether it is Python's, Steadyhold's or an installed package's, and so not the user's own."""
    if {"site-packages", "dist-packages"} & set(Path(file).parts):
        return True
    folders = [Path(sysconfig.get_path("stdlib")), *map(folder_of, PACKAGES)]
    return any(Path(file).resolve().is_relative_to(folder.resolve()) for folder in folders)


def folder_of(package: str) -> Path:
    return Path(import_module(package).__path__[0])


def names_in(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that it names, with those of the functions inside it."""
    inner = (name for item in code.co_consts if isinstance(item, CodeType) for name in names_in(item))
    return tuple(dict.fromkeys((*code.co_names, *inner)))
