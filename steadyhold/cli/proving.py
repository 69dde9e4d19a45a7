"""The command that proves."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from steadyhold.cli.app import AsJson, app
from steadyhold.cli.console import FAILED, emit
from steadyhold.cli.options import (
    ControllerName,
    ScenarioName,
    Settings,
    check_outputs,
    open_scenario,
)
from steadyhold_core.errors import InputError


@app.command()
def prove(
    name: ScenarioName,
    controller: ControllerName = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the certificate here.")] = None,
    check: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Verify this certificate, with no search.")
    ] = None,
    escape: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Record a counterexample run here, if one is found.")
    ] = None,
    reach: Annotated[bool, typer.Option(help="Also prove which starts reach the invariant set.")] = True,
    budget: Annotated[
        int | None, typer.Option(metavar="CELLS", help="Where each search gives up; by default a million.")
    ] = None,
    method: Annotated[
        str,
        typer.Option(metavar="KIND", help="The set: paving, polytope, or auto for whichever proves more."),
    ] = "auto",
    sigmas: Annotated[
        float | None, typer.Option(metavar="K", help="Cover Gaussian noise up to K deviations; by default 6.")
    ] = None,
    number: Annotated[
        str,
        typer.Option(
            metavar="double|float|int32|int16", help="Cover the rounding of C exported in this type."
        ),
    ] = "double",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Find a robust invariant set, which holds for all noise within its bounds. Exits 1 if the proof fails."""
    from steadyhold import proofs

    if check and (out or escape or budget is not None or not reach or method != "auto" or sigmas is not None):
        raise InputError(
            "--check makes no search, so it takes none of --out, --escape, --budget, --method, --sigmas and --no-reach."
        )
    scenario = open_scenario(name, settings)
    check_outputs({"--out": out, "--escape": escape}, controller, scenario=scenario)
    if check:
        proof = proofs.check_certificate(scenario, controller, check, number=number)
    else:
        stated: dict[str, Any] = {"budget": budget, "method": method, "sigmas": sigmas}
        options = {name: value for name, value in stated.items() if value is not None}
        proof = proofs.prove(scenario, controller, reach=reach, number=number, **options)
    lines = [str(proof)]
    files = {"certificate": proof.has_set and out, "escape_file": proof.escape and escape}
    if out and proof.has_set:
        proof.save(out)
        lines.append(f"Saved the certificate to {out}.")
    if proof.escape and escape:
        proof.escape.save(escape)
        lines.append(f"Recorded the escaping run in {escape}, for `steadyhold replay` and `steadyhold view`.")
    elif proof.escape and not check:
        lines.append("Add --escape FILE to record the escaping run.")
    if proof.where and not proof.holds:
        lines.append("`steadyhold synth --prove` designs rules for the proof, and often succeeds.")
    emit(
        proof.to_dict() | {key: str(path) if path else None for key, path in files.items()},
        "\n".join(lines),
        as_json,
    )
    if not proof.passed:
        sys.exit(FAILED)
