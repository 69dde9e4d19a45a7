"""Checks of the settings that a user gives to a method."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from steadyhold_core.errors import InputError, suggest


def whole(name: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        span = f"{least} or more" if most == 2**63 - 1 else f"from {least} to {most:,}"
        raise InputError(f"{name} = {value!r}. Give a whole number, {span}.")
    return int(value)


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) and 1e-150 < float(value) < 1e150):
        raise InputError(f"{name} = {value!r}. Give a positive number.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} = {value!r}. Give true or false.")
    return value


def one_of(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} = {value!r}. {suggest(str(value), choices)}")
    return value
