"""Flash and worst-case time of exported controllers, beside emlearn's tree, on an ATmega328P and a Cortex-M3.

    uv run --group benchmarks python -m benchmarks.flash [SCENARIO ...]

It needs gcc-avr, simavr, gcc-arm-none-eabi and qemu-system-arm. The tree is scikit-learn's, fitted to the rules' own
decisions on the states that they and the earlier trees visit, and is the smallest tried that holds as many runs.
It reads 16-bit counts, which is emlearn's smallest form. The worst case is the longest over the states of real runs.
"""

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
FEWEST = {"spinner": 7}  # Its usual rules are many to save propellant, and the tree only has to hold.
PLANTS = Path(__file__).with_name("plants")
LEAVES = sorted({round(2 ** (step / 3)) for step in range(3, 34)})


def visited(scenario, controller, seed, runs=20):
    states = np.vstack([sh.simulate(scenario, controller, seed, run=run).measured for run in range(runs)])
    return states[np.isfinite(states).all(axis=1)]


def held(scenario, controller):
    return int(sh.campaign(scenario, controller, runs=RUNS, seed=1).metrics["held"].sum())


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
    """With the most runs that any held, if none holds as many as `wanted`."""
    states, teacher, best = visited(scenario, rules, 0, 60), controller_for(scenario, rules), 0
    model = OnCounts(scenario, states)
    for seed, leaves in enumerate(LEAVES, 2):
        model.tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
        some = states[np.random.default_rng(0).permutation(len(states))[:60_000]]
        model.tree.fit(model.counts(some), teacher.actions_at(some))
        if (best := max(best, held(scenario, model))) >= wanted:
            return model, best
        own = visited(scenario, model, seed, 3)
        states = np.vstack([states, own[(np.abs(own - model.target) < scenario.region.envelope).all(axis=1)]])
    return None, best


def measured(source, function, kind, states):
    """Flash and the longest call, on each board."""
    rows = ", ".join("{" + ", ".join(map(repr, state)) + "}" for state in states.tolist())
    width, folder = states.shape[1], source.parent
    head = f"int {function}(const {kind} *); static const %s {kind} states[][{width}] = {{{rows}}};"
    each = f"for (int row = 0; row < {len(states)}; ++row) {{ {kind} state[{width}]; "
    each += f"for (int k = 0; k < {width}; ++k) state[k] = states[row][k]; %s }}"
    timed = f"TCNT1 = 0; {function}(state); say(TCNT1);"
    cycles = boards.on_avr(folder, [source], head % "__flash", each % timed)
    instructions = boards.on_arm(folder, [source], head % "", each % f"mark(); {function}(state); mark();")[
        ::2
    ]
    avr, arm = (boards.flash_bytes(compiler, source, function) for compiler in (boards.AVR, boards.ARM))
    return avr, max(cycles), arm, max(instructions)


def tree_source(model, method, folder):
    source, width = folder / f"{method}.c", len(model.target)
    text = emlearn.convert(model.tree, method=method, dtype="int16_t").save(name="tree")
    call = f"\nint tree_decide(const int16_t *state) {{ return tree_predict(state, {width}); }}\n"
    text = text.replace("#include <eml_trees.h>", f'#include "{emlearn.includedir}/eml_trees.h"')
    source.write_text(f"#include <stdint.h>\n{text}{call}")
    return source


def compare(name, folder):
    scenario = sh.scenario(name)
    rules = sh.synthesize(scenario)
    states = np.random.default_rng(0).permutation(visited(scenario, rules, 0))[: TIMED // 2]
    states = np.vstack([states, rules.precedents.states[: TIMED // 2]])

    def row(form, *figures):
        print(
            f"| {scenario.name} | {form} | " + " | ".join(f"{each:,}" for each in figures) + " |", flush=True
        )

    forms = [(rules, "int32"), (rules, "float")]
    if scenario.name in FEWEST:
        forms.append((sh.synthesize(scenario, rules=FEWEST[scenario.name]), "int32"))
    for each, number in forms:
        source, table = sh.write_c(each, folder / "rules.c", number=number)[0], tabulated(each, number)
        figures = measured(source, "steadyhold_decide", table.number.c_type, table.stored(states))
        row(f"{len(each.rules)} rules, {number}", held(scenario, source), *figures)
    model, most = smallest_tree(scenario, rules, held(scenario, rules))
    if model is None:
        row(f"no tree of up to {LEAVES[-1]} leaves", most)
        return
    figures = measured(
        tree_source(model, "inline", folder), "tree_decide", "int16_t", model.counts(states).astype(int)
    )
    row(f"emlearn, {model.tree.get_n_leaves()} leaves", most, *figures)


if __name__ == "__main__":
    np.seterr(all="warn", under="ignore")  # Importing emlearn makes them all raise.
    print(
        f"| Plant | Controller | Held of {RUNS} | AVR flash (B) | Cycles | Cortex-M3 flash (B) | Instructions |"
    )
    print("|---|---|---|---|---|---|---|")
    for name in sys.argv[1:] or (
        "spinner",
        "cartpole",
        "maglev",
        "cruise",
        PLANTS / "tora",
        PLANTS / "balance",
    ):
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, Path(scratch))
