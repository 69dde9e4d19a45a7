"""How near the runs come to breaking each constraint."""

from functools import partial

from steadyhold.phrases import counted
from steadyhold.report.campaign_plots import MOST_MARGINS_PLOTTED, plot_margins
from steadyhold.report.document import Plot, Section
from steadyhold.report.spread import Measure, spread_table
from steadyhold.report.study import Study
from steadyhold_sim.metrics.margins import margin_name


def section(study: Study) -> Section | None:
    constraints = study.scenario.constraints
    if not constraints:
        return None
    measures = [
        Measure(constraint.name, "half-widths", margin_name(place), "no value", more_is_better=True)
        for place, constraint in enumerate(constraints)
    ]
    caption = "The least margin over a whole run, between decisions too. A negative one is a break."
    part = Section("Constraints", [spread_table(study, "constraints", "Least margins", measures, caption)])
    if records := study.records or study.drawn:
        which = (
            f"the first {MOST_MARGINS_PLOTTED} constraints"
            if len(constraints) > MOST_MARGINS_PLOTTED
            else "each constraint"
        )
        caption = f"The margin to {which} at the decisions, over {counted(len(records), 'run')}."
        part.blocks.append(Plot("margins", caption, partial(plot_margins, records)))
    return part
