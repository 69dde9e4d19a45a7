"""The controller against its rivals, on the same starts and noise."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steadyhold.design.cache import kept_arrays, key_of
from steadyhold.design.catalog import CONTROLLERS, controller_for
from steadyhold.design.logs import table_digest
from steadyhold.phrases import counted, listed, percent
from steadyhold.report.campaign_plots import plot_differences
from steadyhold.report.document import SHARE, Cell, Note, Plot, Section, Tabular
from steadyhold.report.recorded_runs import simulate_runs
from steadyhold.report.study import Study
from steadyhold.report.units import metric_unit
from steadyhold.runs.workers import Job
from steadyhold_controllers.tuning.paired import PairedDifference, paired_difference, paired_rate_difference
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, PlantError
from steadyhold_core.progress import task
from steadyhold_scenarios.references import shareable
from steadyhold_sim.metrics.tallied import Metrics

RIVALS = (
    "avo",
    "teacher",
    "deadband",
    "schmitt",
    "lqr-pwpf",
    "pid-pwm",
    "lqr-look-ahead",
    "avo-literal",
    "none",
)
_UNCOMPILED = ("teacher", "avo-literal")
_LONGEST_UNCOMPILED_RUN = 50_000
_USUAL_PAIRS = 100
_MOST_PAIRED_STEPS = 2_000_000
_RATES = {"held": "runs held", "diverged": "runs diverged"}
_MEASURES = {"cost": "Cost", "impulse": "Impulse", "settling_time": "Settling time", "rms_error": "RMS error"}


def section(study: Study) -> Section | None:
    job, campaign, options = study.job, study.campaign, study.options
    names = _named(study, RIVALS if options.compare is None else options.compare)
    if not (job and campaign and names):
        return None
    usual = min(study.affordable(_USUAL_PAIRS, jobs=3), max(_MOST_PAIRED_STEPS // job.scenario.steps, 5))
    pairs, part = min(options.paired_runs or usual, campaign.runs), Section("Comparison")
    own = {metric: values[:pairs] for metric, values in campaign.metrics.items()}
    rivals, notes = {}, []
    for rival, given in names.items():
        try:
            rivals[rival] = _simulate_rival(study, job, rival, given, pairs)
        except (InputError, PlantError) as error:
            notes.append(Note(f"{rival} is left out. {error}"))
    if rivals:
        _compare(study, part, own, rivals)
    if notes:
        part.findings.append(f"Not compared: {listed([rival for rival in names if rival not in rivals])}.")
    part.blocks += notes
    return part


def _named(study: Study, rivals: Sequence[Any]) -> dict[str, Any]:
    """Each rival under a name of its own. Files in two folders may share theirs."""
    names: dict[str, Any] = {}
    seen = {study.job.controller.name if study.job else study.controller.name}
    for place, rival in enumerate(rivals, 1):
        given = os.fspath(rival) if isinstance(rival, str | os.PathLike) else f"rival {place}"
        if given not in seen:
            seen.add(given)
            name = shareable(given)
            names[f"{name} (rival {place})" if name in (*names, study.controller.name) else name] = rival
    return names


def _simulate_rival(study: Study, job: Job, rival: str, given: Any, pairs: int) -> Metrics:
    scenario, steps = job.scenario, job.scenario.steps
    if study.options.compare is None and (
        (rival in _UNCOMPILED and steps > _LONGEST_UNCOMPILED_RUN)
        or (rival == "teacher" and pairs * steps > study.teacher_decisions())
    ):
        raise InputError("It would be slow on these runs. Name it with --compare to include it.")

    def simulated() -> Metrics:
        controller = controller_for(scenario, given)
        with task(f"Comparing with {rival}") as report:
            return simulate_runs(replace(job, controller=controller), pairs, report)

    if rival not in _UNCOMPILED:
        return simulated()
    # They are slow, and the same whichever controller the report is on.
    table = table_digest(scenario) if rival == "avo-literal" else None
    return kept_arrays(
        key_of(scenario.document, scenario.world.plant.key, table, rival, job.seed, pairs), simulated
    )


def _compare(study: Study, part: Section, own: Metrics, rivals: dict[str, Metrics]) -> None:
    scenario, name, pairs = study.scenario, study.controller.name, len(own["held"])
    metrics = [metric for metric in _MEASURES if metric != "impulse" or scenario.actuators.is_thruster.any()]
    units = {metric: metric_unit(scenario, metric) for metric in metrics} | dict.fromkeys(_RATES, SHARE)
    means = [
        [who, int(simulated["held"].sum()), *(_mean(simulated, metric, units[metric]) for metric in metrics)]
        for who, simulated in ({name: own} | rivals).items()
    ]
    differences = {
        rival: {
            rate: paired_rate_difference(own[rate], simulated[rate])
            for rate in _RATES
            if rate == "held" or own[rate].any() or simulated[rate].any()
        }
        | {metric: paired_difference(_values(own, metric), _values(simulated, metric)) for metric in metrics}
        for rival, simulated in rivals.items()
    }
    rows = [
        [f"{rival}: {_words(metric)}", each.pairs, *_interval(each, units[metric]), _result(metric, each)]
        for rival, by_metric in differences.items()
        for metric, each in by_metric.items()
    ]
    drawn = {_MEASURES[metric]: {rival: differences[rival][metric] for rival in rivals} for metric in metrics}
    drawn = {measure: each for measure, each in drawn.items() if any(one.base > 0 for one in each.values())}
    part.findings += _findings(name, differences)
    caption = "Paired differences with 95% confidence intervals, in grey where they include zero."
    plots = [Plot("comparison", caption, partial(plot_differences, name, drawn))] if drawn else []
    part.blocks += [
        f"Every controller was simulated on the same {counted(pairs, 'run')}: the same starts, noise and events. "
        "The classical laws are tuned on the scenario's own cost.",
        Tabular(
            "means",
            f"Means over {counted(pairs, 'run')}",
            ["Controller", "Runs held", *(_MEASURES[metric] for metric in metrics)],
            means,
            "There is no mean where some runs diverged or never settled. "
            + " ".join(
                f"{who}: {CONTROLLERS[who].summary}." for who in (name, *rivals) if who in CONTROLLERS
            ),
        ),
        *plots,
        Tabular(
            "differences",
            f"Paired differences: {name} minus the baseline",
            ["Baseline and measure", "Pairs", "Difference", "95% from", "95% to", "Result"],
            rows,
            "A pair counts where both runs have a value. “Mostly” means that the interval includes zero, but "
            "most pairs point the same way as the mean (sign test). Each row stands alone, so now and then an "
            "even contest will show a winner by chance.",
            "folded",
        ),
    ]


def _values(metrics: Metrics, metric: str) -> Floats:
    return np.where(metrics["diverged"], np.nan, metrics[metric])


def _words(metric: str) -> str:
    return (_RATES | {"rms_error": "RMS error"}).get(metric) or _MEASURES[metric].lower()


def _mean(metrics: Metrics, metric: str, unit: str) -> Cell:
    if diverged := int(metrics["diverged"].sum()):
        return Cell(f"{diverged:,} diverged", tone="bad")
    if lacking := int(np.isnan(metrics[metric]).sum()):
        return Cell(f"{lacking:,} never settled", tone="bad")
    return Cell(metrics[metric].mean(), unit)


def _interval(difference: PairedDifference, unit: str) -> list[Cell]:
    mean, low, high = (None if math.isnan(value) else value for value in difference[:3])
    return [
        Cell(mean, unit, signed=True),
        Cell(low, unit, signed=True, bound="lower"),
        Cell(high, unit, signed=True, bound="upper"),
    ]


def _result(metric: str, difference: PairedDifference) -> Cell:
    if math.isnan(difference.mean):
        return Cell("too few pairs")
    unclear = difference.low <= 0 <= difference.high
    if unclear and difference.usual_sign * difference.mean <= 0:
        return Cell("undecided")
    wins = (difference.mean > 0) == (metric == "held")
    word = "wins" if wins else "loses"
    return Cell(f"mostly {word}" if unclear else word, tone="good" if wins else "bad")


def _findings(name: str, differences: dict[str, dict[str, PairedDifference]]) -> list[str]:
    def gap(metric: str, each: PairedDifference) -> str:
        if metric in _RATES:
            return f"{_RATES[metric]} ({percent(each.base + each.mean)} against {percent(each.base)})"
        return _words(metric) + (f" (+{percent(each.mean / each.base)})" if each.base else "")

    findings, on_cost = [], defaultdict(list)
    for rival, by_metric in differences.items():
        who = "no control" if rival == "none" else rival
        gaps = [
            gap(metric, each)
            for metric, each in by_metric.items()
            # That doing nothing burns nothing is no news.
            if _result(metric, each).tone == "bad" and (rival, metric) != ("none", "impulse")
        ]
        if gaps:
            findings.append(f"{name} loses to {who} on {listed(gaps)}.")
        on_cost[_result("cost", by_metric["cost"]).value.removeprefix("mostly ")].append(who)
    phrases = [
        f"{words} {listed(on_cost[result])}"
        for result, words in (("wins", "is cheaper than"), ("undecided", "cannot be told from"))
        if on_cost[result]
    ]
    findings = findings or [f"No baseline is shown to beat {name} on any measure."]
    return [*findings, f"On cost, {name} {', and '.join(phrases)}."] if phrases else findings
