"""What holding costs: fuel, thruster wear and wheel momentum."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from steadyhold.phrases import amount
from steadyhold.report.document import SHARE, Cell, Plot, Section, Tabular
from steadyhold.report.recorded_runs import RecordedRuns
from steadyhold.report.run_plots import plot_inputs
from steadyhold.report.spread import Measure, spread_table
from steadyhold.report.study import Study
from steadyhold.report.units import metric_unit
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.metrics import effort
from steadyhold_sim.world import step_at


def section(study: Study) -> Section:
    scenario, run, stated = study.scenario, study.run, study.scenario.spec.actuators
    has_thrusters = scenario.actuators.burns_propellant
    measures = [Measure("Cost", "", "cost")]
    caption = "Cost is the scenario's weighted sum of input and error."
    if has_thrusters:
        measures += [
            Measure("Impulse", metric_unit(scenario, "impulse"), "impulse"),
            Measure("Propellant", "kg", "propellant"),
        ]
        caption += (
            f" Propellant assumes a specific impulse of {amount(stated.specific_impulse, 's')} and torques in N·m "
            f"on an arm of {amount(stated.arm, 'm')}."
        )
    measures += [
        Measure("Changes of action", "", "switches"),
        Measure("Chatter", "per min", lambda records: effort.chatter(records.commanded, scenario.dt)),
        *_wheel(scenario),
    ]
    caption += " Chatter counts the steps that reverse an input at once."
    part = Section(
        "Cost",
        [
            spread_table(
                study, "cost", "Fuel and wear" if has_thrusters else "Cost and wear", measures, caption
            )
        ],
    )
    if run:
        caption = f"The inputs in run {run.index}. They differ where an actuator lags, errs or fails."
        part.blocks.append(Plot("inputs", caption, partial(plot_inputs, run)))
        if has_thrusters:
            part.blocks.append(_thrusters(study))
    return part


def _wheel(scenario: Scenario) -> list[Measure]:
    """A wheel's momentum is the feature that the plant itself calls `momentum`."""
    thrusters = scenario.actuators.is_thruster
    if thrusters.all() or "momentum" not in scenario.state_names:
        return []
    feature, pause = scenario.state_names.index("momentum"), step_at(scenario.region.dwell, scenario.dt)

    def unloads(records: RecordedRuns) -> Any:
        firing = np.abs(records.commanded[:, :, thrusters]).sum(axis=2) > 0
        return effort.unloads(firing, records.features[:, :, feature], pause)

    def peak(records: RecordedRuns) -> Any:
        return effort.peak_momentum(records.features[:, :, feature])

    return [
        Measure("Peak wheel momentum", scenario.feature_units[feature], peak),
        Measure("Unloads", "", unloads),
    ]


def _thrusters(study: Study) -> Tabular:
    scenario, drawn, records = study.scenario, study.drawn, study.records
    assert study.run and drawn
    dt, unit, rows = scenario.dt, metric_unit(scenario, "impulse"), []

    def measures(row: int, sign: int) -> list[Measure]:
        def of_command(metric: Callable[[Any], Any]) -> Callable[[RecordedRuns], Any]:
            return lambda runs: metric(sign * runs.commanded[:, :, row])

        return [
            Measure("Cycles", "", of_command(lambda torque: effort.cycles(torque > 0))),
            Measure("Duty", SHARE, of_command(lambda torque: effort.duty(torque > 0))),
            Measure("Commanded", unit, of_command(partial(effort.one_way_impulse, dt=dt))),
            Measure(
                "Delivered", unit, lambda runs: effort.one_way_impulse(sign * runs.applied[:, :, row], dt)
            ),
        ]

    for row, name in enumerate(scenario.input_names):
        for sign, side in ((1, "+"), (-1, "−")) if scenario.actuators.is_thruster[row] else ():
            own = measures(row, sign)
            cells: list[Cell] = [measure.cells(drawn, 1.0)[0] for measure in own]
            cells += [measure.cells(records, 1.0)[0] for measure in own[:2]] if records else []
            rows.append([f"{name} {side}", *cells])
    columns = ["Thruster", "Cycles", "Duty", "Commanded", "Delivered"]
    caption = "A cycle is one commanded opening, and duty the share of time commanded open."
    if records:
        columns += ["Most cycles", "Most duty"]
        caption += f" The last two columns are the worst of {len(records):,} runs."
    return Tabular("thrusters", f"Each thruster in run {study.run.index}", columns, rows, caption)
