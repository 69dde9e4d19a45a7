"""The rule list: where it came from, how right it is, and how it was used."""

from functools import partial
from typing import Any

import numpy as np

from steadyhold.phrases import counted, percent
from steadyhold.report.accuracy import accuracy, sampled, tolerance_share, visited_states
from steadyhold.report.document import SHARE, Block, Cell, Plot, Section, Tabular
from steadyhold.report.recognizer_plots import (
    own_features,
    plot_decisions,
    plot_on_signals,
    plot_radii,
    plot_sizes,
    signal_planes,
)
from steadyhold.report.spread import Measure, spread_table
from steadyhold.report.study import Study
from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.kinds.rule_list_controller import RuleListController
from steadyhold_core.arrays import Floats
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.metrics.responses import reached_by

_SIZE_KEYS = ("rules", "faces", "cost", "held")


def section(study: Study, controller: RuleListController) -> Section:
    model, rules = controller.model, controller.rules
    known, random = model.precedents, np.random.default_rng(study.seed)
    given = model.boxes.actions[model.rule_of(known.states)]
    errors = int((~known.admit(given)).sum())
    true, measured = visited_states(study)
    is_defined = (rules.rule_of(true) >= 0) & (rules.rule_of(measured) >= 0) if model.signals else slice(None)
    true, measured = true[is_defined], measured[is_defined]
    facts = {
        "Training precedents": known.training_count,
        "Classes": len(model.labels),
        "Actions admitted by a precedent, on average": known.choices.mean(),
        "Margin": model.margin,
        "Errors on the precedents": Cell(errors, tone="bad" if errors else ""),
        "Rules": len(model.rules),
        "Faces": model.face_count,
    }
    if len(known) > known.training_count:
        facts["Control precedents"] = len(known) - known.training_count
    if model.signals:
        facts["Signals, whose terms count as faces"] = len(model.signals)
    if tolerance := model.notes.get("tolerance"):
        share = tolerance_share(model)
        facts["Tolerance"] = Cell(share, SHARE) if share else str(tolerance)
    if model.overruled:
        facts["Rows of the log overruled by a majority"] = model.overruled
    part = Section(
        "The decision list", [_origin(study), Tabular.of_facts("size", "Size and correctness", facts)]
    )
    part.findings.append(f"The decision list has {counted(len(model.rules), 'rule')}. {model.correctness}")
    if model.overruled:
        part.findings.append(
            f"It goes against {counted(model.overruled, 'row')} of its log, which a majority overruled."
        )
    part.blocks += _sizes(model)
    sample = sampled(len(measured), random)
    part.blocks.append(accuracy(study, controller, measured[sample], random))
    part.blocks += _radii(study, controller, true[sample], measured[sample], random)
    if "steps_out_of_range" in study.judged.metrics:
        outside = [Measure("Steps outside the range", "", "steps_out_of_range")]
        caption = "Outside it the rules still decide, with no precedent to go by."
        part.blocks.append(spread_table(study, "range", "The precedents' range", outside, caption))
    caption = (
        "The action in planes through the target, with the other features at their targets: over the envelope, "
        "then close to the stable region (outlined)."
    )
    part.blocks.append(Plot("decisions", caption, partial(plot_decisions, study.scenario, controller)))
    if planes := signal_planes(controller.space, rules):
        caption = (
            "The same, on the signals that the rules test most. Each plane is through the target, and of the states "
            "with the values shown it has the nearest. The outline holds the values that the stable region has."
        )
        part.blocks.append(
            Plot(
                "signal-decisions",
                caption,
                partial(plot_on_signals, study.scenario, controller.space, rules, planes),
            )
        )
    if model.signals:
        part.blocks.append(_signals(rules, measured))
    part.blocks.append(_rules(rules, measured))
    return part


def _origin(study: Study) -> str:
    table, name = study.scenario.spec.synthesis.table, study.controller.name
    if name != "avo":
        return (
            f"The list was given ready-made ({name}). It holds its precedents, but does not say where they "
            "came from."
        )
    if table:
        return f"The precedents are the distinct states of the log {table}, each with its commonest action there."
    return (
        "The rules, which are on the first page, imitate a teacher that looks ahead through the plant's model. The "
        "teacher labelled sample states, the precedents. A third come from its own runs inside the region, a third "
        "from their approach, and the rest from every scale of the envelope."
    )


def _radii(
    study: Study, controller: RuleListController, true: Floats, measured: Floats, random: np.random.Generator
) -> list[Block]:
    model, known, probability = controller.model, controller.model.precedents, study.options.probability
    half_widths = own_features(controller, controller.space.region.half_width)
    unit = "half-widths" if np.array_equal(known.scale, half_widths) else "scaled units"

    def distance(value: Any) -> Cell:
        return Cell(value, unit, bound="lower") if value < np.inf else Cell("unbounded")

    radii = model.radius(known.states[sampled(len(known), random)])
    facts = {
        "Least radius of a precedent": distance(model.least_radius),
        "Median radius of a precedent": distance(reached_by(radii, 0.5)),
    }
    caption = (
        "The stability radius is how far a state must move to change the action. The least radius counts only "
        "changes to an action that the precedent does not admit."
    )
    if not len(true):
        return [Tabular.of_facts("radius", "Stability radius", facts, caption)]
    true, measured = own_features(controller, true), own_features(controller, measured)
    sensor_errors, visited = np.linalg.norm((measured - true) / known.scale, axis=1), model.radius(true)
    noise = reached_by(sensor_errors, probability)
    facts |= {
        "Median radius in closed loop": distance(reached_by(visited, 0.5)),
        f"Sensor error, {percent(probability)} of the time within": distance(noise[()]),
        "Precedents whose radius exceeds that": Cell((radii > noise).mean(), SHARE),
        "Decisions that sensor error changed": Cell(
            (model.predict(true) != model.predict(measured)).mean(), SHARE
        ),
    }
    caption += f" Figures in closed loop are from {counted(len(true), 'step')} drawn at random."
    blocks: list[Block] = [
        Tabular.of_facts("radius", "Stability radius against sensor error", facts, caption)
    ]
    if np.isfinite(radii).any():
        caption = (
            "Sensor error can change the action only in a state whose radius is smaller than that error."
        )
        blocks.append(Plot("radii", caption, partial(plot_radii, radii, visited, sensor_errors, unit)))
    return blocks


def _sizes(model: Recognizer) -> list[Block]:
    """The notes come from a file, so they may hold anything."""
    try:
        sizes = np.array([[size[key] for key in _SIZE_KEYS] for size in model.notes.get("sizes", ())], float)
    except (TypeError, ValueError, LookupError, OverflowError):
        return []
    sizes = sizes[(np.abs(sizes) < 1e100).all(axis=1)] if sizes.ndim == 2 else sizes[:0]
    if len(sizes) < 2:
        return []
    sizes = sizes[np.lexsort(sizes.T[::-1])]
    rows = [[int(rules), int(faces), cost, Cell(held, SHARE)] for rules, faces, cost, held in sizes.tolist()]
    caption = "The lists that synthesis tried, each on the same design runs. The synth command's --rules picks a size."
    return [
        Plot("sizes", caption, partial(plot_sizes, sizes[:, 0], sizes[:, 2], sizes[:, 3], len(model.rules))),
        Tabular("cost-by-size", "Cost against size", ["Rules", "Faces", "Cost", "Runs held"], rows),
    ]


def _signals(rules: BoundRules, measured: Floats) -> Tabular:
    signals, columns = rules.flat.signals, ["Signal", "Is", "Unit"]
    rows: list[list[Any]] = [
        [signal.name, Cell(signal.formula(rules.column_names), tone="code"), Cell(signal.unit, tone="unit")]
        for signal in signals
    ]
    if len(measured):
        columns += ["Least in the runs", "Median", "Greatest"]
        values = rules.flat.extended(measured)[:, -len(signals) :]
        rows = [
            [*row, *ends] for row, ends in zip(rows, np.quantile(values, [0, 0.5, 1], axis=0).T, strict=True)
        ]
    caption = "The rules test these quantities, which are computed from the features at each step."
    return Tabular("signals", "The signals", columns, rows, caption, "first page")


def _rules(rules: BoundRules, measured: Floats) -> Tabular:
    model, fired = rules.recognizer, rules.firings(measured)
    behind = np.rint(model.fired * len(model.precedents)).astype(int)
    rows = [
        [
            place + 1,
            Cell(" and ".join(rule.conditions(rules.column_names)) or "otherwise", tone="code"),
            f"{rule.input} = {rule.action}" if rule.input else str(rule.action),
            behind[place],
            *([fired[place], Cell(fired[place] / len(measured), SHARE)] if len(measured) else []),
        ]
        for place, rule in enumerate(model.rules)
    ]
    columns = ["Rule", "If", "Then", "Precedents"]
    caption = (
        "The first rule that matches decides."
        if len(model.lists) == 1
        else "Each input has its own list, in which the first rule that matches decides."
    )
    caption += " The thresholds are exact."
    if len(measured):
        columns += ["Fired", "Of steps"]
        caption += (
            f" In {counted(len(measured), 'recorded step')}, {np.count_nonzero(fired):,} of the rules fired."
        )
    return Tabular("rules", "The rules", columns, rows, caption, "first page")
