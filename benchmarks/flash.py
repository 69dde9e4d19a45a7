"""Flash and worst-case time of exported controllers, beside emlearn's tree, on an ATmega328P and a Cortex-M3.

    uv run --group benchmarks python -m benchmarks.flash [SCENARIO[=RULES.json] ...]

It needs gcc-avr, simavr, gcc-arm-none-eabi and qemu-system-arm. The tree is scikit-learn's, fitted to the rules' own
decisions on the states that they and the earlier trees visit, and is the smallest tried that holds as many runs.
It reads 16-bit counts, and is in the smaller of emlearn's two forms. Neither side is charged for converting a reading
to a count. The cost is the mean over the runs, and the worst case is the longest over the states of real runs.
"""

import os
import sys
import tempfile
from pathlib import Path

import emlearn
import numpy as np
from sklearn.tree import DecisionTreeClassifier

import steadyhold as sh
from benchmarks import boards
from steadyhold.design.catalog import controller_for
from steadyhold.export.c_source import tabulated

RUNS, TIMED = 300, 200
PLANTS = Path(__file__).with_name("plants")
SCENARIOS = ("spinner", "cartpole", "maglev", "cruise", PLANTS / "tora", PLANTS / "balance")
LEAVES = sorted({round(2 ** (step / 3)) for step in range(3, 34)})


def visited(scenario, controller, seed, runs=20):
    states = np.vstack([sh.simulate(scenario, controller, seed, run=run).measured for run in range(runs)])
    return states[np.isfinite(states).all(axis=1)]


def held_and_cost(scenario, controller):
    metrics = sh.campaign(scenario, controller, runs=RUNS, seed=1).metrics
    return int(metrics["held"].sum()), metrics["cost"].mean()


class OnCounts:
    """A tree on 16-bit counts, as a controller."""

    def __init__(self, scenario, states):
        self.names, self.target = np.array(list(scenario.actions)), scenario.region.target
        self.scale = 32767 / (2 * np.abs(states - self.target).max(axis=0))

    def counts(self, states):
        return np.clip(np.round((states - self.target) * self.scale), -32767, 32767)

    def predict(self, states):
        return self.names[self.tree.predict(self.counts(states))]


def smallest_tree(scenario, rules, wanted):
    """With what it holds and costs. It is the largest tried, if none holds as many runs as `wanted`."""
    states, teacher = visited(scenario, rules, 0, 60), controller_for(scenario, rules)
    model = OnCounts(scenario, states)
    for seed, leaves in enumerate(LEAVES, 2):
        model.tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
        some = states[np.random.default_rng(0).permutation(len(states))[:60_000]]
        model.tree.fit(model.counts(some), teacher.actions_at(some))
        if (outcome := held_and_cost(scenario, model))[0] >= wanted:
            break
        own = visited(scenario, model, seed, 3)
        states = np.vstack([states, own[(np.abs(own - model.target) < scenario.region.envelope).all(axis=1)]])
    return model, outcome


def measured(source, function, kind, states):
    """Flash and the longest call, on each board."""
    rows = ", ".join("{" + ", ".join(map(repr, state)) + "}" for state in states.tolist())
    width, folder = states.shape[1], source.parent
    head = f"int {function}(const {kind} *); static const %s {kind} states[][{width}] = {{{rows}}};"
    each = f"for (int row = 0; row < {len(states)}; ++row) {{ {kind} state[{width}]; "
    each += f"for (int k = 0; k < {width}; ++k) state[k] = states[row][k]; %s }}"
    cycles = boards.on_avr(
        folder, [source], head % "__flash", each % f"TCNT1 = 0; {function}(state); say(TCNT1);"
    )
    between_marks = boards.on_arm(folder, [source], head % "", each % f"mark(); {function}(state); mark();")
    avr, arm = (boards.flash_bytes(compiler, source, function) for compiler in (boards.AVR, boards.ARM))
    return avr, max(cycles), arm, max(between_marks[::2])


def tree_source(model, method, folder):
    source, width = folder / f"{method}.c", len(model.target)
    text = emlearn.convert(model.tree, method=method, dtype="int16_t").save(name="tree")
    call = "tree_predict(" if method == "inline" else "eml_trees_predict(&tree, "
    decide = f"int tree_decide(const int16_t *state) {{ return {call}state, {width}); }}"
    source.write_text(f"#include <stdint.h>\n{text}\n{decide}\n")
    return source


def tree_figures(model, states, folder):
    """The time of its inline form, which is the faster, and the flash of the smaller of that and its table."""
    inline, table = (tree_source(model, method, folder) for method in ("inline", "loadable"))
    figures = list(measured(inline, "tree_decide", "int16_t", model.counts(states).astype(int)))
    for place, compiler in ((0, boards.AVR), (2, boards.ARM)):
        figures[place] = min(figures[place], boards.flash_bytes(compiler, table, "tree_decide"))
    return figures


def compare(name, saved, folder):
    scenario = sh.scenario(name)
    rules = sh.load(saved) if saved else sh.synthesize(scenario)
    states = np.random.default_rng(0).permutation(visited(scenario, rules, 0))[: TIMED // 2]
    states = np.vstack([states, rules.precedents.states[: TIMED // 2]])

    def row(form, held, cost, *figures):
        counts = " | ".join(f"{each:,}" for each in figures)
        print(f"| {scenario.name} | {form} | {held} | {cost:,.4g} | {counts} |", flush=True)

    for number in ("int16", "int32", "float"):
        source, table = sh.write_c(rules, folder / "rules.c", number=number)[0], tabulated(rules, number)
        figures = measured(source, "steadyhold_decide", table.number.c_type, table.stored(states))
        row(f"{len(rules.rules)} rules, {number}", *held_and_cost(scenario, source), *figures)
    model, outcome = smallest_tree(scenario, rules, held_and_cost(scenario, rules)[0])
    row(f"emlearn, {model.tree.get_n_leaves()} leaves", *outcome, *tree_figures(model, states, folder))


if __name__ == "__main__":
    os.environ["CPATH"] = emlearn.includedir
    np.seterr(all="warn", under="ignore")  # Importing emlearn makes them all raise.
    print(
        f"| Plant | Controller | Held of {RUNS} | Cost | AVR flash (B) | Cycles | Cortex-M3 flash (B) | Instructions |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for argument in sys.argv[1:] or SCENARIOS:
        name, _, saved = str(argument).partition("=")
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, saved, Path(scratch))
