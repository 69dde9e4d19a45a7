"""Runs and campaigns in words and as plain data, for the command line and the report."""

import json
import math
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from steadyhold.runs.campaigns import Campaign
from steadyhold.runs.run import Run
from steadyhold_core.confidence import percent_at_least, round_down, round_up
from steadyhold_scenarios.judgement import Judgement, reaches_settle
from steadyhold_scenarios.requirements import Verdict
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.metrics.tallied import unit_of

_DIGITS = 5


def run_command(scenario: Scenario, controller: str, seed: int, index: int) -> str:
    """The command that simulates one run again."""
    # A file that the scenario names lies beside it, where --controller would not look.
    is_own_file = controller == scenario.spec.controller and Path(controller).suffix
    words = [
        "steadyhold",
        "run",
        scenario.source,
        *([] if is_own_file else ["--controller", controller]),
        "--seed",
        str(seed),
        "--run",
        str(index),
    ]
    for key, value in scenario.overrides.items():
        words += ["--set", f"{key}={toml_value(value)}"]
    return shlex.join(words)


def judgement_data(judgement: Judgement) -> dict[str, Any]:
    return {
        "passed": judgement.passed,
        "result": judgement.result,
        "unjudged": judgement.unjudged,
        "requirements": [asdict(verdict) for verdict in judgement.verdicts],
    }


def run_data(run: Run) -> dict[str, Any]:
    return {
        "scenario": run.scenario.name,
        "controller": run.controller.name,
        "seed": run.seed,
        "run": run.index,
        "steps": run.steps,
        "outcome": run.outcome,
        "fault": run.fault,
        **({"broken": run.broken} if run.scenario.constraints else {}),
        **judgement_data(run.judgement),
        "metrics": run.metrics,
        "events": [{"time": time, "event": text} for time, text in run.events],
    }


def run_text(run: Run) -> str:
    lines = [
        f"{run.scenario.name} under {run.controller.name}, seed {run.seed}, run {run.index}: {run.outcome}"
    ]
    lines += [
        f"  {name:<20}{_metric(name, value)}"
        for name, value in run.metrics.items()
        if name in _shown(run.metrics)
    ]
    if run.events:
        lines += ["Events", *(f"  {time:>8g} s  {text}" for time, text in run.events)]
    return "\n".join([*lines, *_verdict_lines(run.verdicts, one_run=True), str(run.judgement)])


def campaign_data(campaign: Campaign) -> dict[str, Any]:
    scenario, name, metrics = campaign.scenario, campaign.controller.name, campaign.metrics
    return {
        "scenario": scenario.name,
        "controller": name,
        "seed": campaign.seed,
        "runs": campaign.runs,
        "resumed": campaign.resumed,
        "held": int(metrics["held"].sum()) if reaches_settle(scenario) else None,
        "diverged": int(metrics["diverged"].sum()),
        **({"broke": int((metrics["least_margin"] < 0).sum())} if scenario.constraints else {}),
        "fault": campaign.fault_summary,
        **judgement_data(campaign.judgement),
        "pass_rate": campaign.pass_rate,
        "pass_rate_bound": campaign.pass_rate_bound(),
        "metrics": {metric: _spread(metrics[metric]) for metric in _shown(metrics)},
        "worst": [
            {
                "run": index,
                "passed": bool(campaign.passing[index]),
                "cost": float(metrics["cost"][index]),
                "command": run_command(scenario, name, campaign.seed, index),
            }
            for index in campaign.worst().tolist()
        ],
    }


def campaign_text(campaign: Campaign, data: dict[str, Any]) -> str:
    runs, is_whole = f"{data['runs']:,} runs", not data["unjudged"]
    held = f"{runs} too short to judge" if data["held"] is None else f"{data['held']:,} of {runs} held"
    lines = [
        f"{data['scenario']} under {data['controller']}, seed {data['seed']}: "
        f"{held}, {data['diverged']:,} diverged"
    ]
    if "broke" in data:
        lines[0] += f", {data['broke']:,} broke a constraint"
    if data["fault"]:
        lines.append(data["fault"])
    if is_whole:
        rate, bound = (percent_at_least(data[key], 4) for key in ("pass_rate", "pass_rate_bound"))
        lines.append(f"Pass rate {rate}; at least {bound} with 95% confidence")
    lines.append(f"  {'':<20}{'mean':>11}{'median':>11}{'95%':>11}{'largest':>11}")
    for name, spread in data["metrics"].items():
        figures = "".join(f"{_number(spread[key]):>11}" for key in ("mean", "median", "p95", "max"))
        without = f"  ({spread['without']:,} runs have none)" if spread["without"] else ""
        lines.append(f"  {name:<20}{figures}  {unit_of(name) or ''}{without}".rstrip())
    lines += [*_verdict_lines(campaign.verdicts, one_run=False), "Worst runs"]
    for worst in data["worst"]:
        mark = _mark(worst["passed"], is_whole or campaign.metrics["diverged"][worst["run"]])
        lines.append(f"  {mark}  cost {_number(worst['cost']):<9} {worst['command']}")
    return "\n".join([*lines, str(campaign.judgement)])


def _shown(metrics: dict[str, Any]) -> list[str]:
    """The flags are in the heading, and the figure of each limit and constraint among the requirements."""
    return [
        name
        for name in metrics
        if name not in ("held", "diverged", "plant_failed")
        and not name.startswith(("time_within_", "margin_"))
    ]


def _spread(values: Any) -> dict[str, Any]:
    finite = values[np.isfinite(values)]
    figures = (
        [finite.mean(), *np.percentile(finite, [50, 95]), finite.max()] if len(finite) else [math.nan] * 4
    )
    return dict(zip(("mean", "median", "p95", "max"), figures, strict=True)) | {
        "without": len(values) - len(finite)
    }


def _verdict_lines(verdicts: Sequence[Verdict], one_run: bool) -> list[str]:
    lines = ["Requirements"]
    for verdict in verdicts:
        remarks = "; ".join(_remarks(verdict, one_run))
        line = f"  {_mark(verdict.passed, verdict.judged)}  {verdict.name}"
        lines.append(f"{line}: {remarks}" if remarks else line)
    return lines


def _remarks(verdict: Verdict, one_run: bool) -> list[str]:
    if not verdict.judged:
        return ["not judged"]
    # Toward the failing side, so that a miss never reads as the limit itself.
    measured = (round_up if verdict.at_most else round_down)(verdict.measured, _DIGITS)
    remarks = [] if verdict.metric == "held" else [f"measured {_number(measured)}"]
    if not one_run:
        met = percent_at_least(verdict.share_met, 4)
        remarks.append(f"met in {met} of runs, {100 * verdict.share_required:.12g}% required")
    return remarks


def _mark(passed: bool, judged: bool) -> str:
    return "pass" if passed else "FAIL" if judged else "----"


def _metric(name: str, value: float) -> str:
    if not math.isfinite(value):
        return {"settling_time": "never settled", "broken_at": "never"}.get(name, "none")
    return f"{_number(value)} {unit_of(name) or ''}".rstrip()


def _number(value: float) -> str:
    return f"{value:.{_DIGITS}g}" if math.isfinite(value) else "none"


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    return (
        f"[{', '.join(map(toml_value, value))}]"
        if isinstance(value, list)
        else json.dumps(value, ensure_ascii=False)
    )
