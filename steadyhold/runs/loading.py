"""Opening stored runs and campaigns."""

from typing import Any

import numpy as np

from steadyhold.runs.campaigns import Campaign
from steadyhold.runs.results import CAMPAIGN_FORMAT, RUN_FORMAT, ControllerRecord
from steadyhold.runs.run import Run
from steadyhold.runs.trajectory import ARRAYS
from steadyhold_controllers import stored
from steadyhold_controllers.estimator_file import check_fit, estimator_of, from_document
from steadyhold_core.archives import open_archive
from steadyhold_core.files import PathLike
from steadyhold_scenarios.records import from_record
from steadyhold_sim.metrics.setpoints import change_names
from steadyhold_sim.metrics.tallied import metric_names


def load_run(path: PathLike) -> Run:
    """Open a run that `Run.save` or `steadyhold run --out` wrote."""
    with open_archive(path, RUN_FORMAT) as (_, header, archive):
        return _run(header, archive)


def load_campaign(path: PathLike) -> Campaign:
    """Open a campaign that `Campaign.save` or `steadyhold campaign --out` wrote."""
    with open_archive(path, CAMPAIGN_FORMAT) as (_, header, archive):
        return _campaign(header, archive)


def load_run_or_campaign(path: PathLike) -> Run | Campaign:
    with open_archive(path, RUN_FORMAT, CAMPAIGN_FORMAT) as (kind, header, archive):
        return _run(header, archive) if kind == RUN_FORMAT.kind else _campaign(header, archive)


def _campaign(header: dict[str, Any], archive: Any) -> Campaign:
    campaign = Campaign(**_shared_fields(header, archive))
    shapes = {values.shape for values in campaign.metrics.values()}
    if shapes != {(campaign.runs,)} or not campaign.runs:
        raise ValueError("its metrics do not have one value for each run")
    return campaign


def _run(header: dict[str, Any], archive: Any) -> Run:
    fields = _shared_fields(header, archive) | {name: archive[name] for name in ARRAYS[:-1]}
    estimator, no_readings = fields["controller"].estimator, np.empty((len(fields["applied"]), 0))
    fields["estimator_input"] = no_readings if estimator is None else archive["estimator_input"]
    fields["metrics"] = {name: value.item() for name, value in fields["metrics"].items()}
    start = None if header["start"] is None else np.array(header["start"], float)
    run = Run(**fields, index=int(header["index"]), start=start)
    scenario, steps = run.scenario, run.steps
    features, states, inputs = map(len, (scenario.feature_names, scenario.state_names, scenario.input_names))
    seen, read = len(run.measured_names), 0 if estimator is None else len(scenario.output_names)
    shapes = [
        (steps + 1, states),
        (steps + 1, features),
        (steps, seen),
        (steps,),
        (steps, inputs),
        (steps, read),
    ]
    for name, shape, kind in zip(ARRAYS, shapes, "fffiff", strict=True):
        array = getattr(run, name)
        if (array.shape, array.dtype.kind) != (shape, kind):
            raise ValueError(f"{name} is {array.dtype} {array.shape}, where the scenario needs {shape}")
    if not ((run.action_index >= 0) & (run.action_index < len(scenario.actions))).all():
        raise ValueError("it has actions that its scenario has not")
    return run


def _shared_fields(header: dict[str, Any], archive: Any) -> dict[str, Any]:
    scenario, kept = from_record(header["scenario"], header["plant_sha256"]), header["controller"]
    model = None if kept["model"] is None else stored.from_dict(kept["model"])
    estimator = estimator_of(model) if kept.get("estimator") is None else from_document(kept["estimator"])
    if estimator is not None:
        check_fit(estimator, scenario)
    controller = ControllerRecord(str(kept["name"]), model, kept["sha256"], bool(kept["by_name"]), estimator)
    metrics = {name.removeprefix("metric."): archive[name] for name in archive if name.startswith("metric.")}
    required = [requirement.metric for requirement in scenario.requirements]
    changes = change_names(len(scenario.schedule.changes))
    for name in (*metric_names(scenario.actuators, scenario.constraints), *required, *changes):
        if name not in metrics:
            raise ValueError(f"the metric {name} is missing")
    for name, values in metrics.items():
        if values.dtype.kind not in ("b" if name in ("held", "diverged") else "if"):
            raise ValueError(f"the metric {name} is of the type {values.dtype}")
    return {
        "scenario": scenario,
        "controller": controller,
        "seed": int(header["seed"]),
        "metrics": metrics,
        "plant_sha256": header["plant_sha256"],
        # Records of the first release have neither of these.
        "fault": header.get("fault") and str(header["fault"]),
        "integration": int(header.get("integration", 1)),
    }
