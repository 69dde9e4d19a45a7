"""What `tune` makes of a switching law whose parameters the user set."""

from steadyhold.design.catalog import CONTROLLERS
from steadyhold.design.tune import tune
from steadyhold.phrases import number
from steadyhold.report.document import Cell, Note, Section, Tabular
from steadyhold.report.study import Study
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.kinds.switching_controller import SwitchingController

_STEPS, _RUNS = 200, 16
_LONGEST_RUN = 10_000


def section(study: Study, controller: SwitchingController) -> Section | None:
    law, job = controller.model, study.job
    if job is None or study.controller.name in CONTROLLERS:
        return None
    if job.scenario.steps > _LONGEST_RUN or not Budget.of(job.scenario.world).is_full:
        return Section(
            "Tuning", [Note("Tuning is left out, since it is slow here. The tune command does it.")]
        )
    tuned = tune(job.scenario, law, steps=_STEPS, runs=_RUNS, seed=study.seed)
    before, after = tuned.before, tuned.after
    rows = [
        ["Runs held", before.held, after.held],
        ["Mean cost", before.cost, after.cost],
        ["Mean impulse", before.impulse, after.impulse],
        *(
            [Cell(name, tone="code"), value, tuned.controller.parameters[name]]
            for name, value in law.parameters.items()
        ),
    ]
    finding = (
        f"Tuning would bring the mean cost from {number(before.cost)} to {number(after.cost)}."
        if tuned.improved
        else "Tuning finds no better parameters."
    )
    introduction = (
        f"Stochastic approximation moved the law's parameters over {_STEPS} pairs of episodes, each pair on the same "
        f"starts and noise. The tune command, with --steps {_STEPS} --runs {_RUNS} --seed {study.seed}, gives this "
        "law, and can save it. The rest of this report is on the law as given."
    )
    caption = f"Over {after.runs:,} runs that the tuning did not see."
    table = Tabular("tuning", "Before and after tuning", ["Item", "As given", "Tuned"], rows, caption)
    return Section("Tuning", [introduction, table], [finding])
