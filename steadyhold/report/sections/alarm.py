"""The fault alarm: its game, its errors against the bound, and when it switched."""

from functools import partial

import numpy as np

from steadyhold.design.alarms import alarm_errors
from steadyhold.phrases import counted, percent
from steadyhold.report.document import SHARE, Block, Cell, Note, Plot, Section, Tabular, at_most
from steadyhold.report.drawing import BLUE, INK, RED, Chart, styled
from steadyhold.report.study import Study
from steadyhold_controllers.alarm.fault_alarm import FaultAlarm
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.kinds.alarm_controller import AlarmController
from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.game import Gaussian

_WINDOWS = 10_000


def section(study: Study, controller: AlarmController) -> Section:
    alarm = controller.model
    metrics, dt = study.judged.metrics, study.scenario.dt
    degraded = np.atleast_1d(metrics["steps_degraded"])
    times = dt * (study.scenario.steps - degraded[(degraded > 0) & ~np.atleast_1d(metrics["diverged"])])
    facts = {
        "Watched": alarm.actuator,
        "Loss of thrust in a failure": " to ".join(map(percent, alarm.loss)),
        "A window, in weakest firings": alarm.window,
        "Alarm above an estimated loss of": Cell(alarm.threshold, SHARE),
        "Worst-case error of a window": Cell(alarm.bound, SHARE, bound="upper"),
        "Alarms in a row to switch": alarm.confirm,
        "Rules before and after the switch": f"{len(alarm.nominal.rules)}, {len(alarm.degraded.rules)}",
        "Runs that switched": f"{np.count_nonzero(degraded):,} of {len(degraded):,}",
    }
    if len(times):
        facts |= {"Earliest switch": Cell(times.min(), "s"), "Latest switch": Cell(times.max(), "s")}
    part = Section("The fault alarm")
    part.findings.append(
        f"The alarm on {alarm.actuator} switched to the spare rules in {np.count_nonzero(degraded):,} of "
        f"{counted(len(degraded), 'run')}."
    )
    part.blocks += [
        f"Whenever {alarm.actuator} fires, the measured motion is compared with the commanded. Each window of "
        "firings estimates the share of thrust lost, and the threshold is the saddle point of a game against the "
        "worst failure in the stated range. The bound is on one window's prior-weighted error, and assumes that "
        "the estimate is Gaussian.",
        Tabular.of_facts("alarm", "The alarm", facts),
        Plot(
            "alarm-game",
            "A window's estimate in the two cases that are hardest to tell apart. The shaded tails are the errors.",
            partial(plot_game, alarm),
        ),
        _errors(study, alarm),
    ]
    return part


def _errors(study: Study, alarm: FaultAlarm) -> Block:
    if study.job is None:
        return Note("The alarm's errors are not counted: that needs the plant.")
    scenario = study.job.scenario
    try:
        found = alarm_errors(
            scenario, _WINDOWS if Budget.of(scenario.world).is_full else _WINDOWS // 100, study.seed, alarm
        )
    except InputError as error:
        return Note(f"The alarm's errors are not counted. {error}")
    rows = [
        [
            Cell(each.loss, SHARE),
            f"{each.false_alarms:,} of {each.healthy_windows:,}",
            f"{each.misses:,} of {each.faulty_windows:,}",
            Cell(each.error, SHARE),
            Cell(each.standard_error, SHARE),
            Cell("met", tone="good") if each.meets(alarm.bound) else Cell("not met", tone="bad"),
        ]
        for each in found
    ]
    columns = [
        "Loss",
        "False alarms",
        "Misses",
        "Error",
        "Standard error",
        f"Bound of {at_most(alarm.bound, SHARE)}",
    ]
    caption = "Fresh windows in which the thruster fired, in runs that never switch."
    return Tabular("alarm-errors", "Errors counted in closed loop", columns, rows, caption)


@styled()
def plot_game(alarm: FaultAlarm) -> Chart:
    chart, saddle = Chart(2.0), alarm.game.solve()
    (axes,), reach = chart.panels(1, 1), 4 * max(saddle.variances) ** 0.5
    losses, entries = np.linspace(saddle.means[0] - reach, saddle.means[1] + reach, 400), []
    cases = (
        ("healthy", BLUE, "-", losses > saddle.threshold),
        ("failed", RED, "--", losses <= saddle.threshold),
    )
    for mean, variance, (name, colour, line, wrong) in zip(
        saddle.means, saddle.variances, cases, strict=True
    ):
        density = np.exp(Gaussian(mean, variance).log_density(losses[:, None]))
        entries.append((axes.plot(100 * losses, density, line, color=colour, linewidth=1.3)[0], name))
        axes.fill_between(100 * losses[wrong], density[wrong], color=colour, alpha=0.4, linewidth=0)
    entries.append((axes.axvline(100 * saddle.threshold, color=INK, linestyle=":"), "threshold"))
    axes.set(xlabel="estimated loss of thrust (%)", ylabel="density", yticks=[], ylim=(0, None))
    chart.key(entries)
    return chart
