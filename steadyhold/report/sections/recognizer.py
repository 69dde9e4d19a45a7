"""The rule list: where it came from, how right it is, and how it was used."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steadyhold.design.estimation import seen_names
from steadyhold.phrases import counted, percent, rounded_down
from steadyhold.report.document import SHARE, Block, Cell, Note, Plot, Section, Tabular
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
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.kinds.rule_list_controller import RuleListController
from steadyhold_controllers.synthesis.sampling import scattered
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, PlantError
from steadyhold_recognizer.methods.avo.generalization import held_out_accuracy
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.metrics.responses import reached_by

_SAMPLE = 2000
_FEWEST_FRESH = 20
_MOST_REFITTED = 5000
_SIZE_KEYS = ("rules", "faces", "cost", "held")


def section(study: Study, controller: RuleListController) -> Section | None:
    model, rules = controller.model, controller.rules
    known, random = model.precedents, np.random.default_rng(study.seed)
    given = model.boxes.actions[model.rule_of(known.states)]
    errors = int((~known.admit(given)).sum())
    true, measured = flown_states(study)
    is_defined = (rules.rule_of(true) >= 0) & (rules.rule_of(measured) >= 0) if model.signals else slice(None)
    true, measured = true[is_defined], measured[is_defined]
    facts = {
        "Training precedents": known.training_count,
        "Control precedents": len(known) - known.training_count,
        "Classes": len(model.labels),
        "Actions admitted by a precedent, on average": known.choices.mean(),
        "Margin": model.margin,
        "Errors on the precedents": Cell(errors, tone="bad" if errors else ""),
        "Rules": len(model.rules),
        "Faces": model.face_count,
    }
    if model.signals:
        facts["Signals, whose terms count as faces"] = len(model.signals)
    if tolerance := model.notes.get("tolerance"):
        share = _tolerance_share(model)
        facts["Tolerance"] = Cell(share, SHARE) if share else str(tolerance)
    if model.overruled:
        facts["Rows of the log overruled by a majority"] = model.overruled
    part = Section(
        "The recognizer", [_origin(study), Tabular.of_facts("size", "Size and correctness", facts)]
    )
    part.findings.append(f"The recognizer has {counted(len(model.rules), 'rule')}. {model.correctness}")
    if model.overruled:
        part.findings.append(
            f"It goes against {counted(model.overruled, 'row')} of its log, which a majority overruled."
        )
    part.blocks += _sizes(model)
    sample = random.choice(len(measured), min(len(measured), _SAMPLE), replace=False)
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


def flown_states(study: Study) -> tuple[Floats, Floats]:
    """The true features, and what the controller saw, at each recorded step. Both have what an estimator adds."""
    flights = study.flights or study.drawn
    if flights is None:
        nothing = np.empty((0, len(study.subject.seen_names)))
        return nothing, nothing
    true = np.concatenate(
        [flights.relative[:, :-1], flights.measured[..., flights.features.shape[2] :]], axis=2
    )
    flown = (np.isfinite(true) & np.isfinite(flights.measured)).all(axis=2)
    return true[flown], flights.measured[flown]


def _origin(study: Study) -> str:
    table, name = study.scenario.spec.synthesis.table, study.controller.name
    if name != "avo":
        return (
            f"The recognizer was given ready-made ({name}). It holds its precedents, but does not say where they "
            "came from."
        )
    if table:
        return f"The precedents are the distinct states of the log {table}, each with its commonest action there."
    return (
        "The teacher, which looks ahead through the plant's model, labelled the precedents. A third come from its "
        "own runs inside the region, a third from their approach, and the rest from every scale of the envelope."
    )


def accuracy(study: Study, controller: Controller, in_flight: Floats, random: np.random.Generator) -> Block:
    if study.scenario.spec.synthesis.table:
        return _held_out(controller.model, random)
    if study.job is None:
        return Note("Accuracy on fresh states is left out: the teacher that labels them needs the plant.")
    rows = []
    try:
        teacher, count = study.teacher, min(_SAMPLE, study.teacher_decisions() // 10)
        if seen_names(study.job.scenario) != controller.seen_names:
            raise InputError("The teacher decides on other columns than this controller does.")
        if count < _FEWEST_FRESH:
            raise InputError("The teacher would be too slow to label them.")
        for name, states in (
            ("Drawn over the envelope", scattered(teacher.world, count, random)),
            ("Met in flight", in_flight[:count]),
        ):
            chosen, values = controller.actions_at(states), teacher.action_values(states)
            best = values.argmin(axis=1) == chosen
            near = teacher.near_best(values, _tolerance_share(controller.model))[
                np.arange(len(states)), chosen
            ]
            rows.append([name, len(states), Cell(best.mean(), SHARE), Cell(near.mean(), SHARE)])
    except (InputError, PlantError) as error:
        return Note(f"Accuracy on fresh states is left out. {error}")
    columns = ["Fresh states", "Count", "The teacher's best action", "Near-best"]
    caption = "Near-best actions are within the tolerance by which the precedents admit them."
    return Tabular("accuracy", "Accuracy on fresh states", columns, rows, caption)


def _held_out(model: Any, random: np.random.Generator) -> Block:
    """With no teacher, the only fresh states with known actions are rows that a second fit does not see."""
    known = model.precedents
    used, smaller = random.permutation(len(known))[:_MOST_REFITTED], copy.copy(model)
    smaller.precedents = replace(known, states=known.states[used], set_of=known.set_of[used], halvings=None)
    try:
        found = held_out_accuracy(smaller)
    except InputError:
        return Note("Accuracy on fresh states is left out: the log is too short to hold any rows back.")
    count, bound = found.states, rounded_down(found.at_least)
    row = ["Held back from the log", count, Cell(found.accuracy, SHARE), Cell(bound, SHARE)]
    caption = (
        f"No teacher labels fresh states here, so a second recognizer was fitted to {len(used) - count:,} other "
        "states. The bound takes rows as independent, which neighbouring rows of one flight are not."
    )
    columns = ["Fresh states", "Count", "The logged action", "At least (95%)"]
    return Tabular("accuracy", "Accuracy on fresh states", columns, [row], caption)


def _radii(
    study: Study, controller: RuleListController, true: Floats, measured: Floats, random: np.random.Generator
) -> list[Block]:
    model, known, probability = controller.model, controller.model.precedents, study.options.probability
    half_widths = own_features(controller, controller.space.region.half_width)
    unit = "half-widths" if np.array_equal(known.scale, half_widths) else "scaled units"

    def distance(value: Any) -> Cell:
        return Cell(value, unit, bound="lower") if value < np.inf else Cell("unbounded")

    radii = model.radius(known.states[random.permutation(len(known))[:_SAMPLE]])
    facts = {
        "Least radius of a precedent": distance(model.least_radius),
        "Median radius of a precedent": distance(reached_by(radii, 0.5)),
    }
    caption = "The stability radius is how far a state must move to change the action."
    if not len(true):
        return [Tabular.of_facts("radius", "Stability radius", facts, caption)]
    true, measured = own_features(controller, true), own_features(controller, measured)
    sensor_errors, in_flight = np.linalg.norm((measured - true) / known.scale, axis=1), model.radius(true)
    noise = reached_by(sensor_errors, probability)
    facts |= {
        "Median radius in flight": distance(reached_by(in_flight, 0.5)),
        f"Sensor error, {percent(probability)} of the time within": distance(noise[()]),
        "Precedents whose radius exceeds that": Cell((radii > noise).mean(), SHARE),
        "Decisions that sensor error changed": Cell(
            (model.predict(true) != model.predict(measured)).mean(), SHARE
        ),
    }
    caption += f" Figures in flight are from {counted(len(true), 'step')} drawn at random."
    blocks: list[Block] = [
        Tabular.of_facts("radius", "Stability radius against sensor error", facts, caption)
    ]
    if np.isfinite(radii).any():
        caption = (
            "Sensor error can change the action only in a state whose radius is smaller than that error."
        )
        blocks.append(Plot("radii", caption, partial(plot_radii, radii, in_flight, sensor_errors, unit)))
    return blocks


def _tolerance_share(model: object) -> float:
    share = getattr(model, "notes", {}).get("tolerance_share")
    return share if isinstance(share, float) else 0.0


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
        columns += ["Least in flight", "Median", "Greatest"]
        values = rules.flat.extended(measured)[:, -len(signals) :]
        rows = [
            [*row, *ends] for row, ends in zip(rows, np.quantile(values, [0, 0.5, 1], axis=0).T, strict=True)
        ]
    return Tabular("signals", "The signals", columns, rows, "Each is worked out from the measured features.")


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
    caption += " The numbers are the exact faces."
    if len(measured):
        columns += ["Fired", "Of steps"]
        caption += (
            f" In {counted(len(measured), 'recorded step')}, {np.count_nonzero(fired):,} of the rules fired."
        )
    return Tabular("rules", "The rules", columns, rows, caption)
