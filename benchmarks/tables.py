"""The rule list beside scikit-learn's tree and dtControl: size, accuracy, radius, speed and memory.

    uv run python benchmarks/tables.py [FOLDER] [--dtcontrol PYTHON] [--only NAME ...] [--scale N]

FOLDER holds tables (*.csv, *.csv.gz). Spinner precedents and generated tables are always added.
A NAME is that of a table, or one of these parts:

    sizes      each table beside the tree; `spinner` and `laws` give the accuracy tables
    predict    a million states on one core, at 3 and at 20 features, by processor time
    fit        large tables through the library, the estimator and the command, each in a new process
    fit:LAW:ROWSxFEATURES[:DOOR]    one of those, such as fit:network:20000x50:command

--scale multiplies the rows of `fit`, to show how time and memory grow.
dtControl needs an environment of its own:

    uv venv dt && uv pip install --python dt dtcontrol psutil "pandas<2.2" "numpy<2"
"""

import argparse
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import steadyhold as sh
from steadyhold_recognizer.rules.room import is_correct

SPINNER_SEEDS = range(5)
FRESH_SEEDS = range(100, 110)
BATCH = 1_000_000


def from_file(path):
    table = sh.read_table(path)
    return table.states, table.actions


def spinner(seed):
    table = sh.precedents(sh.scenario("spinner"), seed=seed)
    return table.states, np.asarray(table.actions)


def sectors(count):
    """Five classes with oblique borders in six continuous features: hard for a tree, and for boxes without signals."""
    random = np.random.default_rng(0)
    states = random.uniform(-1, 1, (count, 6))
    return states, (states @ random.normal(size=(6, 5))).argmax(axis=1)


def permissive_grid():
    """262,144 states in six features, each admitting the best 8 of 16 actions: 2.1 million rows."""
    random = np.random.default_rng(0)
    states = np.stack(np.meshgrid(*[np.linspace(-1, 1, 8)] * 6), axis=-1).reshape(-1, 6)
    scores = states @ random.normal(size=(6, 16)) + np.sin(3 * states @ random.normal(size=(6, 16)))
    return np.repeat(states, 8, axis=0), np.argsort(scores, axis=1)[:, 8:].ravel()


LAWS = {
    "thresholds": lambda x: np.select([x[:, 3] > 0.213, x[:, 17] > -0.347, x[:, 40] > 0.129], [0, 1, 2], 3),
    "slope": lambda x: x[:, :5] @ [1, -0.43, 2.17, 0.11, -0.77] > 0.3,
    "band": lambda x: abs(x[:, 5] + 0.63 * x[:, 7] - 0.29 * x[:, 9]) < 0.4,
    "disc": lambda x: x[:, 5] ** 2 + x[:, 7] ** 2 < 0.5,
}
"""Each is hidden among 50 columns of 2,000 rows."""


def log_of(law, rows, features, seed=0):
    """Columns in different units, partly correlated, a third of them skewed; and an action for each row."""
    fixed, random = np.random.default_rng(features), np.random.default_rng(seed)
    z = 0.9 * random.normal(size=(rows, features)) + 0.44 * random.normal(size=(rows, 1))
    a, b, c = z[:, 0], z[:, features // 2], z[:, -1]
    if law.startswith("spiral"):  # Three columns matter.
        actions = (np.arctan2(a, b) + np.hypot(a, b) + 0.5 * c) // (np.pi / 2) % 4
    elif law.startswith("network"):  # All do.
        hidden = np.tanh(z @ fixed.normal(size=(features, 8)) * 1.5 / features**0.5)
        actions = (hidden @ fixed.normal(size=(8, 4))).argmax(axis=1)
    elif law.startswith("band"):  # A learnt signal will do.
        actions = np.digitize(a - 0.7 * b + 0.4 * z[:, 1], [-0.5, 0.6])
    else:
        actions = random.integers(4, size=rows)
    if law.endswith("noisy"):
        actions = np.where(random.random(rows) < 0.03, random.integers(4, size=rows), actions)
    if not law.startswith("band"):
        z[:, 2::3] = np.exp(0.5 * z[:, 2::3])
    return z * 10.0 ** fixed.integers(-2, 3, features), actions.astype(np.int64)


FITS = [
    *product(["spiral", "spiral_noisy", "network", "network_noisy", "random"], ["20000x50", "2000x500"]),
    *product(["spiral", "network", "band", "spiral_noisy", "random"], ["5000000x3"]),
]
DOORS = "library", "estimator", "command"
PREDICTS = [*product(["band", "spiral", "network", "spiral_noisy", "random"], [3, 20])]
NAMES = np.array(["heat", "idle", "cool", "vent fully"])


def peak_megabytes(who):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) // 10**6


def fit_through(door, law, rows, features):
    """Run in a new process. The command's time is from its start, with reading the CSV and saving."""
    states, actions = log_of(law, rows, features)
    for few, width in (400, 3), (1600, 12):  # Load the compiled code.
        warm = sh.Recognizer().fit(*log_of("network", few, width))
        warm.errors(*log_of("network", few, width))
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "table.csv"), Path(folder, "rules.json")
        if door == "command":
            with table.open("w") as file:
                print(*(f"c{column}" for column in range(features)), "action", sep=",", file=file)
                for part in np.array_split(np.column_stack([states, actions]), 1 + rows // 10_000):
                    file.write(("%.9g," * features + "%d\n") * len(part) % tuple(part.ravel().tolist()))
        start, used = time.perf_counter(), sum(os.times()[:4])
        try:
            if door == "command":
                command = [sys.executable, "-m", "steadyhold", "fit", table, "--out", out, "--json"]
                done = subprocess.run(command, capture_output=True, text=True)
                if done.returncode and "limit" not in done.stderr:
                    raise RuntimeError(done.stderr)
                rules = "refused" if done.returncode else json.loads(done.stdout)["rules"]
            elif door == "estimator":
                rules = len(sh.RuleListClassifier().fit(states, actions).recognizer_.rules)
            else:
                rules = len(sh.Recognizer().fit(states, actions).rules)
        except sh.InputError:
            rules = "refused"
    return {
        "Law": law,
        "Table": f"{rows:,} × {features}",
        "Through": door,
        "Rules": rules,
        "s": f"{time.perf_counter() - start:.1f}",
        "CPU s": f"{sum(os.times()[:4]) - used:.1f}",
        "Peak MB": peak_megabytes(resource.RUSAGE_CHILDREN if door == "command" else resource.RUSAGE_SELF),
    }


def fit_rows(names, scale):
    wanted = [("fit", *job) for job in FITS] if "fit" in names else []
    for _, law, shape, *doors in wanted + [name.split(":") for name in names if name.startswith("fit:")]:
        rows, features = map(int, shape.split("x"))
        for door in doors or DOORS:
            yield in_a_new_process(fit_through, door, law, round(rows * scale), features)


def predict_row(law, features):
    """Run in a new process, which is held to one core where the system allows."""
    from sklearn.tree import DecisionTreeClassifier

    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    (states, actions), batch = log_of(law, 5000, features), log_of(law, BATCH, features, seed=1)[0]
    row = {"Law": law, "Features": features}
    for kind, labels in ("numbers", actions), ("names", NAMES[actions]):
        rec, tree = (
            sh.Recognizer().fit(states, labels),
            DecisionTreeClassifier(random_state=0).fit(states, labels),
        )
        ours, theirs = (
            seconds(partial(it.predict, batch), repeat=3, clock=time.process_time) for it in (rec, tree)
        )
        row |= {"Rules": len(rec.rules), "Signals": len(rec.signals), "Tree leaves": tree.get_n_leaves()}
        row |= {f"ns, {kind}": f"{ours / BATCH * 1e9:.1f}", f"x tree, {kind}": f"{theirs / ours:.1f}"}
    return row


def in_a_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def hidden_law_rows(names):
    from sklearn.tree import DecisionTreeClassifier

    random = np.random.default_rng(0)
    states, fresh = random.uniform(-1, 1, (2000, 50)), random.uniform(-1, 1, (50_000, 50))
    is_stray = random.random(len(states)) < 0.02
    sh.Recognizer().fit(states[:100, :2], states[:100, 0] > states[:100, 1])  # Load the compiled code.
    for name, (has_strays, set_aside) in product(names, [(False, 0), (True, 0), (True, 0.03)]):
        actions, truth = LAWS[name](states).astype(int), LAWS[name](fresh)
        if has_strays:
            actions[is_stray] = (actions[is_stray] + 1) % (actions.max() + 1)
        start = time.process_time()
        rec = sh.Recognizer().fit(states, actions, set_aside=set_aside)
        elapsed = time.process_time() - start
        tree = DecisionTreeClassifier(random_state=0).fit(states, actions)
        yield {
            "Law": name,
            "Wrong rows": is_stray.sum() if has_strays else 0,
            "Set aside": len(rec.set_aside),
            "Rules": len(rec.rules),
            "Faces": rec.face_count,
            "Right on fresh rows": f"{(rec.predict(fresh) == truth).mean():.2%}",
            "Tree leaves": tree.get_n_leaves(),
            "Tree's": f"{tree.score(fresh, truth):.2%}",
            "Fit, CPU s": f"{elapsed:.1f}",
        }


def seconds(call, number=1, repeat=5, clock=time.perf_counter):
    return min(timeit.repeat(call, number=number, repeat=repeat, timer=clock)) / number


def fit(source):
    """Run in a new process, so that its peak memory is that of reading and fitting this table."""
    states, actions = source()
    sh.Recognizer().fit([[0.0], [1.0]], [0, 1])  # Load the compiled code.
    start = time.perf_counter()
    rec = sh.Recognizer().fit(states, actions)
    elapsed = time.perf_counter() - start
    return rec, elapsed, peak_megabytes(resource.RUSAGE_SELF)


def one_row_a_state(rec):
    """Prefer common, rare, early or late actions among those admitted: whichever keeps the tree smallest."""
    from sklearn.tree import DecisionTreeClassifier

    states, admissible = rec.precedents.states, rec.precedents.admissible
    uses, place = admissible.sum(axis=0), np.arange(admissible.shape[1])
    preferences = (uses, -uses, -place, place) if uses.sum() > len(states) else (uses,)
    options = [np.where(admissible, preference, -np.inf).argmax(axis=1) for preference in preferences]
    best = min(options, key=lambda it: DecisionTreeClassifier(random_state=0).fit(states, it).get_n_leaves())
    return states, np.array(rec.labels)[best]


def smallest_tree(states, actions):
    from sklearn.tree import DecisionTreeClassifier

    trees = [
        DecisionTreeClassifier(criterion=criterion, random_state=seed).fit(states, actions)
        for criterion in ("gini", "entropy")
        for seed in range(5)
    ]
    return min(trees, key=DecisionTreeClassifier.get_n_leaves)


def least_radius_of_tree(tree, states, actions, scale):
    nodes, least = tree.tree_, np.inf
    pending = [(0, np.full(len(scale), -np.inf), np.full(len(scale), np.inf))]
    while pending:
        node, lower, upper = pending.pop()
        if nodes.children_left[node] < 0:
            others = states[actions != tree.classes_[nodes.value[node].argmax()]]
            least = min(least, np.linalg.norm((others.clip(lower, upper) - others) / scale, axis=1).min())
            continue
        split = np.arange(len(scale)) == nodes.feature[node]
        pending.append((nodes.children_left[node], lower, np.where(split, nodes.threshold[node], upper)))
        pending.append((nodes.children_right[node], np.where(split, nodes.threshold[node], lower), upper))
    return least


def dtcontrol(python, known):
    rows, actions = np.nonzero(known.admissible)
    header = f"{'' if len(rows) > len(known) else 'NON-'}PERMISSIVE\nBEGIN {len(known.scale)} 1"
    with tempfile.TemporaryDirectory() as folder:
        table = np.column_stack([known.states[rows], actions])
        np.savetxt(Path(folder, "table.csv"), table, "%.17g", ",", header=header, comments="#")
        command = [
            python.absolute(),
            "-Wignore",
            Path(__file__).resolve().with_name("dtcontrol_fit.py"),
            "table.csv",
        ]
        printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(printed.splitlines()[-1])


def compare(name, source, dtcontrol_python):
    rec, fit_seconds, peak = in_a_new_process(fit, source)
    states, actions = one_row_a_state(rec)
    tree = smallest_tree(states, actions)
    peer = dtcontrol(dtcontrol_python, rec.precedents) if dtcontrol_python else None
    random = np.random.default_rng(0)
    batch = random.choice(states, BATCH) + random.normal(0, 1e-3, (BATCH, states.shape[1])) * states.std(
        axis=0
    )
    predict, tree_predict = partial(rec.predict, batch), partial(tree.predict, batch)
    ours, theirs = seconds(predict), seconds(tree_predict)
    by_processor_time = seconds(tree_predict, clock=time.process_time) / seconds(
        predict, clock=time.process_time
    )
    decide = seconds(partial(rec.decide, batch[0]), 2000)
    return {
        "Table": name,
        "States": f"{len(states):,}",
        "Correct": is_correct(rec),
        "Rules": len(rec.rules),
        "Faces": rec.face_count,
        "Signals": len(rec.signals),
        "Tree leaves": tree.get_n_leaves(),
        "dtControl leaves": peer["leaves"] if peer else "",
        "Fit s": f"{fit_seconds:.2f}",
        "Tree fit s": f"{seconds(partial(type(tree)().fit, states, actions), repeat=2):.3f}",
        "dtControl fit s": f"{peer['seconds']:.2f}" if peer else "",
        "Peak MB": peak,
        "predict ns": f"{ours / BATCH * 1e9:.1f}",
        "x tree": f"{theirs / ours:.1f}",
        "x tree, by CPU time": f"{by_processor_time:.1f}",
        "decide µs": f"{decide * 1e6:.2f}",
        "x tree's one row": f"{seconds(partial(tree.predict, batch[:1]), 200) / decide:.0f}",
    }


def spinner_rows():
    from sklearn.tree import DecisionTreeClassifier

    fresh, truth = map(np.concatenate, zip(*map(spinner, FRESH_SEEDS), strict=True))
    for seed in SPINNER_SEEDS:
        states, actions = spinner(seed)
        rec, tree = sh.Recognizer().fit(states, actions), smallest_tree(states, actions)
        default = DecisionTreeClassifier(random_state=0).fit(states, actions)
        tree_radius = least_radius_of_tree(tree, states, actions, rec.precedents.scale)
        yield {
            "Spinner seed": seed,
            "Rules": len(rec.rules),
            "Faces": rec.face_count,
            "Tree leaves": tree.get_n_leaves(),
            "Right on fresh states": f"{(rec.predict(fresh) == truth).mean():.1%}",
            "Smallest tree's": f"{tree.score(fresh, truth):.1%}",
            "Default tree's": f"{default.score(fresh, truth):.1%}",
            "Least radius": f"{rec.least_radius:.1e}",
            "x tree's": f"{rec.least_radius / tree_radius:.1f}",
        }


def print_rows(rows):
    for count, row in enumerate(rows):
        if not count:
            print(f"\n| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--dtcontrol", type=Path, metavar="PYTHON", help="run dtControl on FOLDER's tables")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the parts or tables to run")
    parser.add_argument("--scale", type=float, default=1, metavar="N")
    options = parser.parse_args()
    paths = (
        sorted([*options.folder.glob("*.csv"), *options.folder.glob("*.csv.gz")]) if options.folder else []
    )
    jobs = [(path.name.partition(".")[0], partial(from_file, path), options.dtcontrol) for path in paths] + [
        ("spinner", partial(spinner, 0), options.dtcontrol),
        ("sectors_5000", partial(sectors, 5000), None),
        ("sectors_100000", partial(sectors, 100_000), None),
        ("permissive_grid", permissive_grid, None),
    ]
    names = options.only or ["spinner", "laws", "sizes", "predict", "fit"]
    known = {"laws", "sizes", "predict", "fit", *LAWS, *(job[0] for job in jobs)}
    if unknown := [name for name in names if name.partition(":")[0] not in known]:
        parser.error(f"{unknown[0]} is none of {', '.join(sorted(known))}")
    if "spinner" in names:
        print_rows(spinner_rows())
    if laws := [name for name in LAWS if {name, "laws"} & set(names)]:
        print_rows(hidden_law_rows(laws))
    print_rows(compare(*job) for job in jobs if {job[0], "sizes"} & set(names))
    if "predict" in names:
        print_rows(in_a_new_process(predict_row, *job) for job in PREDICTS)
    print_rows(fit_rows(names, options.scale))


if __name__ == "__main__":
    main()
