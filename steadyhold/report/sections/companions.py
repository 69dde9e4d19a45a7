"""A companion classifier: its law, how right it is, and what an operator taught it."""

import copy
from functools import partial

import numpy as np

from steadyhold.design.companion_fits import COMPANIONS
from steadyhold.design.synthesize import precedents
from steadyhold.phrases import counted, number
from steadyhold.report.accuracy import accuracy, sampled, visited_states
from steadyhold.report.document import Block, Cell, Listing, Plot, Section, Tabular
from steadyhold.report.recognizer_plots import own_features, plot_decisions
from steadyhold.report.study import Study
from steadyhold.runs.corrections import timed_corrections
from steadyhold.runs.run import Run
from steadyhold_controllers.classifier_policies import chooser
from steadyhold_controllers.companion_policies import teach
from steadyhold_controllers.kinds.companion_controller import CompanionController
from steadyhold_recognizer.methods.partitions.random_partitions import Partitions
from steadyhold_recognizer.methods.templates import chance_terms
from steadyhold_recognizer.methods.templates.polynomials import PolynomialClassifier

_MOST_CORRECTIONS_LISTED = 40
_INTRODUCTIONS = {
    "partitions": (
        "Random partitions",
        "In each tree, every precedent cut the cell that it fell in, and the trees vote. One more precedent "
        "needs no refit, so the controller can be corrected while it runs.",
    ),
    "potential": (
        "Potential functions",
        "Each action is scored by a sum of Gaussian potentials, and the highest wins. They were placed by "
        "stochastic approximation, on the precedents that were got wrong along the way.",
    ),
    "template": (
        "The polynomial template",
        "The whole control law is the formula below. Its numbers are exact.",
    ),
}


def section(study: Study, controller: CompanionController) -> Section | None:
    model, scenario = controller.model, study.scenario
    if model.kind not in _INTRODUCTIONS:
        return None
    title, introduction = _INTRODUCTIONS[model.kind]
    random, (_, measured) = np.random.default_rng(study.seed), visited_states(study)
    simulated = measured[sampled(len(measured), random)]
    facts: dict[str, object] = {"Size": model.size, "Classes": len(model.labels)}
    part = Section(title, [introduction], [f"The controller is {study.controller.name}: {model.size}."])
    if study.job and study.controller.name in COMPANIONS:  # Others do not say what they were fitted to.
        table = precedents(study.job.scenario)
        errors, count = model.errors(table.states, table.actions), len(np.unique(table.states, axis=0))
        facts |= {"Precedents": count, "Errors on the precedents": errors}
        if isinstance(model, PolynomialClassifier) and errors <= count - 2:
            bound = chance_terms(count, errors)
            facts["Coefficients that the chance-fit bound allows"] = (
                int(bound) if bound >= 1 else "none, at these errors"
            )
    if isinstance(model, Partitions) and len(simulated):
        facts["Cuts tested in a tree, in closed loop"] = model.depth(
            own_features(controller, simulated)
        ).mean()
    if isinstance(model, PolynomialClassifier):
        *formula, choice = model.describe()
        part.blocks += [Listing("formula", "The law", "\n".join(formula)), choice]
    part.blocks.append(Tabular.of_facts("classifier", "Size and fit", facts))
    if not scenario.spec.synthesis.table:
        part.blocks.append(accuracy(study, controller, simulated, random))
    if isinstance(model, Partitions) and study.run:
        part.blocks += _corrections(study.run, model, part)
    caption = (
        "The action in planes through the target, at the start of a run: over the envelope, then close up."
    )
    part.blocks.append(Plot("decisions", caption, partial(plot_decisions, scenario, controller)))
    return part


def _corrections(run: Run, model: Partitions, part: Section) -> list[Block]:
    scenario, rows, count = run.scenario, [], 0
    names, pupil = list(scenario.actions), copy.copy(model)
    for step, action in timed_corrections(run):
        state = run.measured[step]
        before = names[chooser(pupil, run.measured_names, scenario.actions)(state[None])[0]]
        teach(pupil, state, names.index(action), run.measured_names, scenario.actions)
        after = names[chooser(pupil, run.measured_names, scenario.actions)(state[None])[0]]
        count += after == action
        obeyed = Cell(after, tone="good" if after == action else "bad")
        rows.append([Cell(run.time[step], "s"), ", ".join(map(number, state)), before, action, obeyed])
    if not rows:
        return []
    part.findings.append(
        f"In run {run.index} it obeyed {count:,} of {counted(len(rows), 'correction')} at once."
    )
    columns = [
        "Time",
        f"Measured {', '.join(run.measured_names)}",
        "It chose",
        "Taught",
        "It now chooses",
    ]
    caption = (
        f"The first {_MOST_CORRECTIONS_LISTED} are listed." if len(rows) > _MOST_CORRECTIONS_LISTED else ""
    )
    return [
        Tabular(
            "corrections",
            f"Corrections in run {run.index}",
            columns,
            rows[:_MOST_CORRECTIONS_LISTED],
            caption,
        )
    ]
