"""Opening a controller file of any kind: a classifier, or a classical law."""

from typing import Any

from steadyhold_controllers.classical.switching_law import LAWS
from steadyhold_controllers.estimator_file import estimator_of
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer import storage

_KINDS = storage.KINDS | dict.fromkeys(
    LAWS, ("steadyhold_controllers.classical.switching_law", "SwitchingLaw")
)
_KINDS["alarm"] = ("steadyhold_controllers.alarm.fault_alarm", "FaultAlarm")


def load(path: PathLike) -> Any:
    """Read a saved controller. This never executes code."""
    model = storage.load(path, _KINDS)
    try:
        estimator_of(model)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return model


def from_dict(document: Any) -> Any:
    return storage.from_dict(document, _KINDS)
