"""A scenario as a notebook shows it."""

from collections.abc import Sequence

import numpy as np

from steadyhold_core import notebook
from steadyhold_scenarios.schema import Spec
from steadyhold_sim.goal import Region

_HEADS = "Feature", "Unit", "Target", "Stable within", "Starts about", "Starts within"


def scenario_html(
    title: str,
    spec: Spec,
    region: Region,
    features: Sequence[str],
    units: Sequence[str],
    inputs: Sequence[str],
) -> str:
    widths = np.where(region.is_free, np.inf, region.half_width)
    rows = zip(features, units, region.target, widths, region.start_centre, region.start, strict=True)
    caption = f"{title}: {spec.plant.model}, for {spec.duration:g} s in steps of {spec.dt:g} s"
    choices = "Inputs" if spec.inputs else f"Actions, as {', '.join(inputs)}"
    return notebook.table(caption, _HEADS, rows) + notebook.table(
        choices, (), (spec.inputs or spec.actions).items()
    )
