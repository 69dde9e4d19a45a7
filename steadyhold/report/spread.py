"""A metric over runs, as table cells. A run with no value is reported in words, and ranks as the worst."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadyhold.phrases import percent
from steadyhold.report.document import Cell, Tabular
from steadyhold.report.recorded_runs import RecordedRuns
from steadyhold.report.study import Study
from steadyhold_core.arrays import Flags, Floats
from steadyhold_sim.metrics.responses import reached_by


@dataclass(frozen=True)
class Measure:
    """`of` is the name of a metric that the loop tallies, or gives a value for each recorded run."""

    name: str
    unit: str
    of: str | Callable[[RecordedRuns], Floats]
    lacking: str = "none"
    more_is_better: bool = False

    def cell(self, values: Floats, diverged: Flags, share: float) -> Cell:
        """What `share` of the runs are at least as good as."""
        badness = np.where(diverged, np.nan, values) * (-1 if self.more_is_better else 1)
        order = np.lexsort((badness, diverged))
        run = order[int(reached_by(np.arange(len(order), dtype=float), share))]
        if diverged[run] or not np.isfinite(values[run]):
            return Cell("diverged" if diverged[run] else self.lacking, tone="bad")
        return Cell(values[run], self.unit)

    def cells(self, records: RecordedRuns, *shares: float) -> list[Cell]:
        if records.diverged.all():  # Its record may stop short of what the measure reads.
            values = np.zeros(len(records))
        else:
            values = records.metrics[self.of] if isinstance(self.of, str) else self.of(records)
        return [self.cell(values, records.diverged, share) for share in shares]


def spread_table(study: Study, key: str, title: str, measures: list[Measure], caption: str = "") -> Tabular:
    """Each measure in the run that is drawn, then over the campaign."""
    run, campaign, records, probability = study.run, study.campaign, study.records, study.options.probability
    shares, rows = (0.5, probability, 1.0), []
    for measure in measures:
        cells = measure.cells(study.drawn, 1.0) if study.drawn else []
        if campaign and isinstance(measure.of, str):
            values, diverged = campaign.metrics[measure.of], campaign.metrics["diverged"]
            cells += [measure.cell(values, diverged, share) for share in shares]
        elif records:
            cells += measure.cells(records, *shares)
        if cells:
            rows.append([measure.name, *cells])
    columns = ["Measure", *([f"Run {run.index}"] if run else [])]
    if campaign:
        columns += ["Median run", f"Met by {percent(probability)}", f"Worst of {campaign.runs:,}"]
    recorded = [measure.name.lower() for measure in measures if not isinstance(measure.of, str)]
    if campaign and records and len(records) < campaign.runs and recorded:
        which = "These are" if len(recorded) == len(measures) else f"{', '.join(recorded).capitalize()}:"
        caption += f" {which} over the first {len(records):,} runs, which were recorded step by step."
    return Tabular(key, title, columns, rows, caption.strip())
