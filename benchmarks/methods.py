"""The figures of the four companion methods.

uv run python benchmarks/methods.py [compare scaling accuracy tuning regulator zhegalkin alarm]
"""

import sys
import timeit
from functools import partial

import numpy as np

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.classical.switching_law import SwitchingLaw

SEED = 1
LANES = 256  # Four batches of states come from one run.


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def seconds(work, repeats=5):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def compare(runs=300):
    spinner = sh.scenario("spinner")
    sample, fresh = sh.precedents(spinner), sh.precedents(spinner, seed=SEED)
    run = sh.simulate(spinner, "teacher", SEED).measured[: 4 * LANES]
    batches = [np.ascontiguousarray(part.T) for part in np.split(run, 4)]
    columns = "Controller", "Not the teacher's best", "Accuracy", "Size", "ns a decision", "Held", "Cost"
    table(f"On the spinner: 1000 precedents, 1000 fresh states, {runs} paired runs.", *columns)
    for name in ("avo", "partitions", "potential", "template"):
        controller = controller_for(spinner, name)
        model, policy = controller.model, controller.policy
        memory, action = np.zeros((policy.memory_rows, LANES)), np.zeros(LANES, np.int32)
        taken = sum(
            seconds(partial(policy.decide, policy.params, memory, part, action), 20) for part in batches
        )
        metrics = sh.campaign(spinner, controller, runs, SEED).metrics
        row(
            name,
            (model.predict(sample.states) != sample.actions).sum(),
            f"{(model.predict(fresh.states) == fresh.actions).mean():.1%}",
            f"{len(model.rules)} rules, {model.face_count} faces" if name == "avo" else model.size,
            f"{1e9 * taken / len(run):.0f}",
            metrics["held"].sum(),
            f"{metrics['cost'].mean():.2f}",
        )


def scaling(trees=20):
    from sklearn.ensemble import RandomForestClassifier

    columns = (
        "Precedents",
        "Cuts a query a tree",
        "Expected",
        "µs a query",
        "µs to add one",
        "s to refit",
        "Ratio",
    )
    table(f"Partitions of {trees} trees, against refitting scikit-learn's forest of as many.", *columns)
    random = np.random.default_rng(SEED)
    for count in (1000, 10_000, 100_000, 1_000_000):
        states, queries = random.normal(size=(count, 3)), random.normal(size=(2000, 3))
        actions = np.digitize(states[:, 0] + states[:, 1] * states[:, 2], np.linspace(-2, 2, 19))
        model = sh.Partitions(trees).fit(states, actions)
        depth, query = model.depth(queries).mean(), seconds(partial(model.predict, queries)) / len(queries)
        add = np.mean([seconds(partial(model.correct, state, 0), 1) for state in queries[:200]])
        refit = seconds(
            partial(RandomForestClassifier(trees).fit, states, actions), 3 if count < 10**5 else 1
        )
        expected = 2 * (1 / np.arange(2, count + 2)).sum()
        figures = f"{depth:.2f}", f"{expected:.2f}", f"{1e6 * query:.1f}", f"{1e6 * add:.0f}", f"{refit:.3g}"
        row(f"{count:,}", *figures, f"{refit / add:,.0f}")


def accuracy():
    """On scikit-learn's copies of three UCI data sets: Fisher's iris, Forina's wine and Wolberg's breast cancer."""
    from sklearn import datasets
    from sklearn.model_selection import RepeatedStratifiedKFold

    sizes = 1, 10, 20, 200
    table(
        "Partitions' accuracy in percent, by trees: five folds, three repeats, balanced.",
        "Data",
        "Rule",
        *sizes,
    )
    for name in ("iris", "wine", "breast_cancer"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        folds = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=SEED).split(x, y))
        for algorithm in "AB":
            right = [
                np.mean(
                    [
                        (
                            sh.Partitions(trees, algorithm, True, seed=seed)
                            .fit(x[seen], y[seen])
                            .predict(x[held])
                            == y[held]
                        ).mean()
                        for seed, (seen, held) in enumerate(5 * folds)
                    ]
                )
                for trees in sizes
            ]
            row(name, algorithm, *(f"{100 * share:.1f}" for share in right))


def tuning():
    spinner = sh.scenario("spinner")
    bad = controller_for(sh.scenario("spinner-mistuned")).model
    baseline = sh.campaign(spinner, "deadband", 1024, SEED).metrics["cost"].mean()

    def deadband(threshold):
        return SwitchingLaw(
            "deadband", {name: threshold if ".on" in name else 1.0 for name in bad.parameters}
        )

    columns = "Start", "Parameters", "Cost before", "After", "After / baseline", "Impulse", "Held"
    table(
        f"Tuning on the spinner, judged on fresh runs. The tuned baseline costs {baseline:.2f}.",
        *columns,
    )
    for name, start, options in (
        ("spinner-mistuned's deadband", bad, {}),
        ("the same, fuel limit 20.5", bad, {"fuel_limit": 20.5}),
        ("every threshold 0.001", deadband(0.001), {}),
        ("every threshold 20", deadband(20.0), {}),
        ("template", "template", {}),
        ("avo", "avo", {}),
    ):
        tuned = sh.tune(spinner, start, seed=SEED, **options)
        before, after = tuned.before, tuned.after
        costs = f"{before.cost:.2f}", f"{after.cost:.2f}", f"{after.cost / baseline:.3f}"
        row(name, tuned.parameter_count, *costs, f"{after.impulse:.2f}", after.held)


def regulator(seeds=200):
    def cost_matrix(c):
        cross = (1 + c[0] ** 2) / (2 * c[0])
        rate = (2 * cross + c[1] ** 2) / (2 * c[1])
        return np.array([[c[1] * cross + c[0] * rate - c[0] * c[1], cross], [cross, rate]])

    def reached(seed, paired):
        random = np.random.default_rng([seed, 1])
        starts = random.normal(size=(501, 2))

        def episode(c, n):
            start = starts[n] if paired else random.normal(size=2)
            return start @ cost_matrix(c) @ start

        learner = sh.approximation.Learner([3, 0.5], sh.approximation.Gain(0.5, 10, 0.602), (0.2, 5), 0.25)
        *_, last = learner.search(episode, 500, 0.1, seed)
        return np.trace(cost_matrix(last))

    table(
        f"A double integrator's gains, {seeds} seeds. The optimum is 2.828427.", "Episodes", "Median", "Worst"
    )
    for paired in (True, False):
        costs = [reached(seed, paired) for seed in range(seeds)]
        row("paired" if paired else "unpaired", f"{np.median(costs):.4f}", f"{max(costs):.4f}")


def zhegalkin(trials=50):
    found = 0
    for seed in range(trials):
        x = np.random.default_rng(seed).permutation(256)[:60, None] >> np.arange(8) & 1
        model = sh.Zhegalkin().fit(x, x[:, 0] ^ x[:, 1] & x[:, 2] ^ x[:, 3] & x[:, 4] & x[:, 5])
        found += model.describe()[0] == "p = x0 ⊕ x1*x2 ⊕ x3*x4*x5"
    print(
        f"\nA three-term Zhegalkin polynomial was recovered from 60 of its 256 rows in {found} of {trials} trials."
    )


def alarm(runs=10_000):
    failing = sh.scenario("spinner-alarm")
    columns = "Window", "Bound", "Loss", "False alarms", "Misses", "Error"
    table("The alarm's errors over fresh windows.", *columns)
    for window in (2, 4, 8, 16):
        scenario = failing.with_overrides({"alarm.window": window})
        for found in sh.alarm_errors(scenario, seed=SEED):
            row(
                window,
                f"{sh.fault_alarm(scenario).bound:.2g}",
                found.loss,
                f"{found.false_alarms:,} of {found.healthy_windows:,}",
                f"{found.misses:,} of {found.faulty_windows:,}",
                f"{found.error:.2g} ± {found.standard_error:.1g}",
            )
    table(f"{runs:,} runs of spinner-alarm.", "Thrusters", "Controller", "Held", "Switched", "Windows")
    for name, scenario in (("healthy", failing.with_overrides({"events": []})), ("failing", failing)):
        for controller in ("avo", "alarm"):
            metrics = sh.campaign(scenario, controller, runs, SEED).metrics
            switched = np.count_nonzero(metrics.get("steps_degraded", 0))
            row(
                name,
                controller,
                f"{metrics['held'].sum():,}",
                f"{switched:,}",
                f"{np.sum(metrics.get('windows', 0)):,}",
            )


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (compare, scaling, accuracy, tuning, regulator, zhegalkin, alarm)
    }
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
