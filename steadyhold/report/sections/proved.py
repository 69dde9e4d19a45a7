"""What is proved for every disturbance and sensor error, beside what the runs show for some."""

from functools import partial

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from steadyhold.phrases import rounded_down
from steadyhold.proofs import prove
from steadyhold.report import drawing
from steadyhold.report.document import SHARE, Block, Cell, Listing, Note, Plot, Section, Tabular
from steadyhold.report.drawing import GREEN, INK, Chart, styled
from steadyhold.report.study import Study
from steadyhold_controllers.kinds.rule_list_controller import RuleListController
from steadyhold_controllers.proof.result import Proof
from steadyhold_scenarios.scenario import Scenario

_TINT = 0.55 + 0.45 * np.array(to_rgb(GREEN))


def section(study: Study, controller: RuleListController) -> Section | None:
    if study.job is None:
        return None
    # Reach from the start box takes many times as long as the rest of a report.
    proof = prove(study.job.scenario, controller, reach=False)
    if not proof.has_set:
        more = " The command steadyhold prove shows where it fails." if proof.where else ""
        return Section("Proof", [Note(proof.verdict + more)], [proof.verdict])
    facts = {"Proved share of the stable region": Cell(rounded_down(proof.region_share), SHARE)}
    caption = "The robust invariant set, in planes through the target. No run that is in it ever leaves it."
    if proof.polytope:
        caption += " It is a polytope, whose share is found by sampling."
        modes, entries = len(proof.polytope.bounds), proof.polytope.normals.shape[1]
        if modes > 1 or entries > len(proof.scenario.feature_names):
            caption += (
                " It also bounds the loop's memory, drawn here at rest, so a run may leave the part shown."
            )
    blocks: list[Block] = [
        proof.verdict,
        Tabular.of_facts(
            "proof",
            "What is proved",
            facts,
            "The command steadyhold prove also shows which starts must reach the set.",
        ),
        Plot("proved-set", caption, partial(_plot, study.scenario, proof)),
        Listing("assumptions", "What the proof assumes", "\n".join(proof.assumptions)),
    ]
    return Section("Proof", blocks, [proof.verdict])


@styled()
def _plot(scenario: Scenario, proof: Proof) -> Chart:
    region = scenario.region
    (chart, panels), reach = drawing.plane_chart(scenario), 1.15 * region.half_width
    for axes, plane in panels:
        grid = drawing.plane_grid(plane, region.target, reach, drawing.CELLS_A_SIDE)
        inside = proof.contains(grid.reshape(-1, grid.shape[-1])).reshape(*grid.shape[:2], 1)
        drawing.show_grid(axes, np.where(inside, _TINT, 1.0), drawing.extent(plane, region.target, reach))
    chart.key(
        [
            (Patch(color=tuple(_TINT)), "invariant set"),
            (Line2D([], [], color=INK, linewidth=0.9), "stable region"),
        ]
    )
    return chart
