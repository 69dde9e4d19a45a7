"""Campaign files: the scenario, the controller, the seed and every run's metrics."""

from typing import Any

from steadyhold.runs.archive import Reader, load_archive, read_origin, read_shared
from steadyhold.runs.campaigns import Campaign
from steadyhold.runs.run import Run
from steadyhold.runs.run_file import read_run
from steadyhold_core.files import PathLike


def load_campaign(path: PathLike) -> Campaign:
    """Open a campaign that `Campaign.save` or `steadyhold campaign --out` wrote."""
    return load_archive(path, {"campaign": _read_campaign})


def load_run_or_campaign(path: PathLike) -> Run | Campaign:
    readers: dict[str, Reader[Run | Campaign]] = {"run": read_run, "campaign": _read_campaign}
    return load_archive(path, readers)


def _read_campaign(header: dict[str, Any], archive: Any) -> Campaign:
    campaign = Campaign(*read_shared(header, archive), **read_origin(header))
    shapes = {values.shape for values in campaign.metrics.values()}
    if shapes != {(campaign.runs,)} or not campaign.runs:
        raise ValueError("its metrics do not have one value for each run")
    return campaign
