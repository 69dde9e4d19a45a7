"""The commands that lead to a controller: list, new and synth."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyhold.cli.app import AsJson, app
from steadyhold.cli.console import FAILED, emit
from steadyhold.cli.fitted import fit_summary, log_evidence, signal_formulas
from steadyhold.cli.options import ScenarioName, Settings, check_output, open_scenario
from steadyhold_core.errors import InputError

if TYPE_CHECKING:
    from steadyhold_controllers.proof.result import Proof
    from steadyhold_recognizer.rules.rule_list import Recognizer
    from steadyhold_scenarios.scenario import Scenario

_MOST_RULES_SHOWN = 40


@app.command("list")
def list_shipped(as_json: AsJson = False) -> None:
    """List the shipped scenarios and controllers."""
    from steadyhold.design.catalog import CONTROLLERS
    from steadyhold_scenarios.loader import read_document, shipped_names, shipped_path

    documents = {name: read_document(shipped_path(name)) for name in shipped_names()}
    scenarios = [
        {"name": name, "title": doc["title"], "expect": doc["expect"]} for name, doc in documents.items()
    ]
    controllers = [{"name": name, "title": entry.summary} for name, entry in CONTROLLERS.items()]
    width = max(len(item["name"]) for item in scenarios + controllers)
    lines = []
    for heading, items in (("Scenarios", scenarios), ("Controllers", controllers)):
        lines += [heading, *(f"  {item['name']:<{width}}  {item['title']}" for item in items)]
    emit({"scenarios": scenarios, "controllers": controllers}, "\n".join(lines), as_json)


@app.command()
def new(
    name: Annotated[
        Path, typer.Argument(help="The scenario file to write; its plant goes beside it.")
    ] = Path("pendulum"),
    as_json: AsJson = False,
) -> None:
    """Write a commented scenario and plant to edit."""
    import json
    import shlex
    from importlib.resources import files

    from steadyhold_core.files import replacing, user_path, write_text

    if name.name in ("", ".."):
        raise InputError(f"{name} is a folder. Give the scenario a name, such as {name / 'mine'}.")
    scenario = user_path(name if name.suffix == ".toml" else f"{name}.toml")
    plant = scenario.with_name(f"{scenario.stem}_plant.py")
    for path in (scenario, plant):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists, and would be lost. Give another name.")
    start = files("steadyhold_scenarios") / "start"
    quoted = json.dumps(plant.name, ensure_ascii=False)
    with replacing(scenario) as scratch:  # Both or neither, so that the command can be given again.
        scratch.write_text((start / "scenario.toml").read_text("utf-8").replace('"PLANT"', quoted), "utf-8")
        write_text(plant, (start / "plant.py.txt").read_text("utf-8"))
    text = f"Wrote {scenario} and {plant}. Simulate them with:\n  steadyhold run {shlex.quote(str(scenario))}"
    emit({"scenario": str(scenario), "plant": str(plant)}, text, as_json)


@app.command()
def synth(
    name: ScenarioName,
    out: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Save the controller here.")] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Imitate this log instead of the teacher.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Seed of the synthesis; by default the scenario's.")
    ] = None,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="The kind of controller: avo, partitions, potential or template."),
    ] = "avo",
    prove: Annotated[
        bool,
        typer.Option(
            "--prove", help="Design the rules for the proof, and prove them. Exits 1 if that fails."
        ),
    ] = False,
    rules: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Give the cheapest list of at most N rules.")
    ] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Synthesize a decision list, and try it on fresh runs. Exits 1 unless all are held and pass."""
    from steadyhold.design.companion_fits import COMPANIONS, companion
    from steadyhold.design.synthesize import precedents, synthesize
    from steadyhold.design.trial import trial
    from steadyhold.proved_synthesis import designed_for_proof
    from steadyhold_core.files import user_path
    from steadyhold_core.settings import one_of

    scenario = open_scenario(name, settings)
    if table:
        scenario = scenario.with_overrides({"synthesis.table": user_path(table).absolute()})
    if rules:
        scenario = scenario.with_overrides({"synthesis.rules": rules})
    check_output(out, scenario=scenario)
    proof = None
    if one_of("--method", method, ("avo", *COMPANIONS)) == "avo":
        model, proof = designed_for_proof(scenario, seed) if prove else (synthesize(scenario, seed), None)
        data, lines = _of_rules(model)
        if "envelope" in model.notes:
            data["found"], findings = _findings(scenario, model.notes["envelope"])
            lines[:0] = findings
        elif prove and not scenario.spec.synthesis.table:  # Bands have no teacher, and so no envelope.
            data["found"], lines[:0] = scenario.found.to_dict(), scenario.found.lines
        if scenario.spec.synthesis.table:
            data["log"], evidence = log_evidence(model, precedents(scenario, seed))
            lines.append(evidence)
    elif prove or rules:
        option = "--prove" if prove else "--rules"
        raise InputError(
            f"{option} needs a rule list, and --method {method} makes none. Leave out one of them."
        )
    else:
        model = companion(scenario, method, seed)
        data, lines = fit_summary(model, precedents(scenario, seed), None)
        data["out"] = out and str(out)
    if out:
        model.save(out)
        lines.append(f"Saved to {out}.")
    if proof is not None:
        data["proof"] = proof.to_dict()
        data["attempts"] = model.notes["attempts"]
        lines += data["attempts"] if len(data["attempts"]) > 1 else []
        if ratio := model.notes.get("cost_over_usual"):
            data["cost_over_usual"] = ratio
            lines.append(f"These rules cost {ratio:.3g} times as much as those of attempt 1.")
        lines.append(str(proof))
    tried = trial(scenario, model)
    result = tried.judgement.result if proof is None or proof.passed else "FAIL"
    summary = tried.judgement.summary + ("" if proof is None else _shortfall(proof))
    lines += [str(tried), " ".join([f"{result}: {summary}.", *tried.judgement.unjudged])]
    data |= {"file": out and str(out), "trial": tried.to_dict(), "passed": result == "PASS", "result": result}
    emit(data, "\n".join(lines), as_json)
    if not data["passed"]:
        sys.exit(FAILED)


def _shortfall(proof: "Proof") -> str:
    """What the last line must add, lest it be read as a whole proof."""
    if not proof.passed:
        return ", and it is not proved"
    return "" if proof.arrives_in_time else ". It is proved to stay, but not that every start arrives in time"


def _of_rules(recognizer: "Recognizer") -> tuple[dict[str, Any], list[str]]:
    from steadyhold_core.confidence import round_down
    from steadyhold_recognizer.rules.wording import correctness

    data = {
        "rules": len(recognizer.rules),
        "faces": recognizer.face_count,
        "precedents": len(recognizer.precedents),
        "classes": len(recognizer.labels),
        "least_radius": recognizer.least_radius,
        "signals": signal_formulas(recognizer),
        "admitted": float(recognizer.precedents.choices.mean()),
        "tolerance": recognizer.notes.get("tolerance_share"),
        "sizes": recognizer.notes.get("sizes", []),
    }
    text = "{rules} rules with {faces} faces in {classes} classes; least stability radius {radius:g} half-widths."
    size = text.format(**data, radius=round_down(recognizer.least_radius, 3))
    shown = [str(recognizer)] if len(recognizer.rules) <= _MOST_RULES_SHOWN else []
    return data, [*shown, size, correctness(recognizer.precedents, 0, recognizer.notes)]


def _findings(scenario: "Scenario", envelope: list[float]) -> tuple[dict[str, Any], list[str]]:
    """What the scenario left open."""
    lines, horizon = scenario.found.lines, scenario.design_duration
    if not scenario.region.is_envelope_stated:
        sizes = (f"{name} ±{size:.3g}" for name, size in zip(scenario.feature_names, envelope, strict=True))
        lines.append(f"Envelope of the teacher's runs: {', '.join(sizes)}")
    if scenario.spec.synthesis.duration is None:
        lines.append(f"Horizon of the design runs: {horizon:g} s")
    return scenario.found.to_dict() | {"envelope": envelope, "horizon": horizon}, lines
