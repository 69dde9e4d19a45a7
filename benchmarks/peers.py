"""Time the simulator beside its peers, on the same work, on one core and on two, and check that they agree.

    uv run --group benchmarks python benchmarks/peers.py [--quick] [--only WORK ...]

Each side is compiled and warm before it is timed, the sides take turns, and each keeps its best time. The
spinner's peers run scikit-learn's tree, and Steadyhold its rule list, both learnt from the same precedents. To
check agreement, Steadyhold runs that same tree. On the pendulum, and beside the release, both sides run the same
rules. Steadyhold has its default settings. Work that uses one core is timed only there.
Exits 1 if results disagree. Linux only, for CPU affinity.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import steadyhold as sh
from steadyhold_sim.hardware.noise import run_keys

SEED = 0
RELEASE = "6796712"
SIMULATORS = Path(__file__).with_name("simulators")


class Row(NamedTuple):
    work: str
    peer: str
    ours: float
    theirs: float
    agrees: bool | None = None

    def __str__(self) -> str:
        check = {None: "", True: "agree", False: "DISAGREE"}[self.agrees]
        times = f"{self.ours:>9.4g}{self.theirs:>9.4g}{self.theirs / self.ours:>8.2f}x"
        return f"{self.work:<36}{self.peer:<28}{times}  {check}"


def race(*sides: Callable[[], object], seconds: float) -> list[tuple[float, object]]:
    """Each side's best time, and its result. A side is repeated until it has had about `seconds`."""
    times: list[list[float]] = [[] for _ in sides]
    results: list[object] = [None] * len(sides)
    while due := [place for place, taken in enumerate(times) if sum(taken) < seconds]:
        for place in due:
            started = time.perf_counter()
            results[place] = sides[place]()
            times[place].append(time.perf_counter() - started)
    return list(zip(map(min, times), results, strict=True))


def alike_on_average(ours: dict, theirs: dict, tolerance: float) -> bool:
    return all(
        np.isclose(np.mean(ours[name]), np.mean(theirs[name]), rtol=tolerance, atol=0) for name in theirs
    )


def alike_run_by_run(ours: dict, theirs: dict) -> bool:
    """Rounding may tip a decision at a face, after which that run differs. Extremes are left out, since the peers
    do not see between decisions.
    """
    shared = theirs.keys() & ours.keys() - {"peak_error", "settling_time", "held"}
    theirs = {name: theirs[name] for name in shared}
    same = [np.isclose(ours[name], theirs[name][: len(ours[name])], rtol=1e-9) for name in theirs]
    return bool(np.all(same, axis=0).mean() > 0.9) and alike_on_average(
        ours, {name: values[: len(ours[name])] for name, values in theirs.items()}, 1e-3
    )


class Bench:
    def __init__(self, cores: int, quick: bool) -> None:
        self.cores, self.quick = cores, quick
        self.race = partial(race, seconds=0.3 if quick else 1.0)
        self.spinner = sh.scenario("spinner")
        self.recognizer = sh.synthesize(self.spinner)
        self.many = 8192 if quick else 100_000

    @cached_property
    def tree(self):
        from sklearn.tree import DecisionTreeClassifier

        table, names = sh.precedents(self.spinner), list(self.spinner.actions)
        return DecisionTreeClassifier(random_state=0).fit(
            table.states, [names.index(a) for a in table.actions]
        )

    def starts(self, runs: int, scenario=None) -> np.ndarray:
        """The true states that Steadyhold's runs start from."""
        return (scenario or self.spinner).world.draw_starts(run_keys(SEED, np.arange(runs)))

    def campaign(self, runs: int, scenario=None, recognizer=None, workers=None) -> Callable[[], dict]:
        scenario, recognizer = scenario or self.spinner, recognizer or self.recognizer
        sh.campaign(scenario, recognizer, 1)
        return lambda: sh.campaign(scenario, recognizer, runs, SEED, workers).metrics

    @cached_property
    def under_tree(self) -> dict:
        return sh.campaign(self.spinner, self.tree, 1024, SEED).metrics

    def jax(self) -> Iterator[Row]:
        from simulators import in_jax

        peer = partial(in_jax.campaign_of(self.tree), seed=SEED, cores=self.cores)
        peer(self.starts(1))
        for runs in (1024, self.many):
            (ours, _), (theirs, found) = self.race(self.campaign(runs), partial(peer, self.starts(runs)))
            yield Row(
                f"Campaign, {runs:,} runs", "JAX", ours, theirs, alike_run_by_run(self.under_tree, found)
            )

    def estimator(self) -> Iterator[Row]:
        from simulators import in_jax_estimating

        pendulum = sh.scenario(SIMULATORS / "pendulum.toml")
        rules, runs = sh.synthesize(pendulum), 2048 if self.quick else 8192
        peer = partial(in_jax_estimating.campaign_of(pendulum, rules), seed=SEED, cores=self.cores)
        peer(self.starts(1, pendulum))
        sides = self.campaign(runs, pendulum, rules), partial(peer, self.starts(runs, pendulum))
        (ours, expected), (theirs, found) = self.race(*sides)
        # Upright, a difference in the last digit grows until it tips a decision. So only short runs are the same.
        short = pendulum.with_overrides({"duration": 4.0})
        early = in_jax_estimating.campaign_of(short, rules)(self.starts(512, short), SEED, 1)
        agrees = alike_run_by_run(self.campaign(512, short, rules)(), early) and alike_on_average(
            expected, {name: found[name] for name in ("held", "cost", "impulse", "switches")}, 0.01
        )
        yield Row("Own plant, signals and estimator", "JAX", ours, theirs, agrees)

    def numpy(self) -> Iterator[Row]:
        from simulators import in_numpy

        with multiprocessing.get_context("spawn").Pool(self.cores) as pool:
            peer = partial(in_numpy.campaign, self.tree, seed=SEED, cores=self.cores, pool=pool)
            peer(self.starts(self.cores))
            for runs in (1024, 16_384):
                (ours, _), (theirs, found) = self.race(self.campaign(runs), partial(peer, self.starts(runs)))
                agrees = alike_on_average(
                    self.under_tree, {name: row[:1024] for name, row in found.items()}, 0.02
                )
                yield Row(f"Campaign, {runs:,} runs", "NumPy, scikit-learn tree", ours, theirs, agrees)

    def release(self) -> Iterator[Row]:
        from simulators.in_a_tree import CHECKOUT, campaigns_by, tree_of

        rules = CHECKOUT / "tests" / "released" / "spinner.json"
        with (
            tree_of(RELEASE) as tree,
            campaigns_by(CHECKOUT, rules) as now,
            campaigns_by(tree, rules) as then,
        ):
            for name, runs in (("spinner", 1024), ("spinner", 16_384), ("spinner-stuck", 1024)):
                sides = [partial(side, name, runs, self.cores) for side in (now, then)]
                for side in sides:
                    side()
                (ours, found), (theirs, expected) = self.race(*sides)
                agrees = alike_on_average(expected, found, 0.01)
                yield Row(f"`{name}`, {runs:,} runs", f"the release, {RELEASE}", ours, theirs, agrees)

    def single(self) -> Iterator[Row]:
        from simulators import in_control

        steps = 20_000 if self.quick else 50_000
        long = self.spinner.with_overrides({"duration": steps * self.spinner.dt})
        expected = sh.simulate(long, self.tree, SEED)
        sh.simulate(long, self.recognizer)
        (ours, _), (theirs, found) = self.race(
            partial(sh.simulate, long, self.recognizer, SEED),
            partial(in_control.simulate, self.tree, expected.state[0], steps, SEED),
        )
        del found["peak_error"], found["settling_time"]  # One run's extremes depend on its own noise.
        agrees = alike_on_average(expected.metrics, found, 0.1)
        yield Row(f"One run, {steps:,} steps", "python-control", ours, theirs, agrees)

    def gymnasium(self) -> Iterator[Row]:
        # A whole episode, its autoreset and the next one's first steps.
        yield self._environments("Vector environment, 1,024", self.spinner, self.spinner.steps + 10, 0.02)
        fenced = self.spinner.with_overrides({"region.abort": 0.2})
        yield self._environments("The same, with copies failing", fenced, 400, 0.1)

    def _environments(self, work: str, scenario, steps: int, tolerance: float) -> Row:
        from simulators import in_numpy

        copies = 1024
        starts = self.starts(copies)
        actions = np.random.default_rng(SEED).integers(len(scenario.actions), size=(steps, copies))

        def play(env) -> dict:
            env.reset(seed=SEED, options={"start": starts})
            returns, endings = np.zeros(copies), np.zeros(copies)
            for step in actions:
                _, rewards, terminated, truncated, _ = env.step(step)
                returns += rewards * ~terminated  # The peer does not charge for failure.
                endings += terminated | truncated
            return {"return": returns, "endings": endings}

        own = sh.ScenarioVectorEnv(scenario, copies)
        peer = in_numpy.SpinnerVectorEnv(copies, scenario.region.abort[0])
        play(own)
        (ours, expected), (theirs, found) = self.race(partial(play, own), partial(play, peer))
        return Row(work, "NumPy", ours, theirs, alike_on_average(expected, found, tolerance))

    def predict(self) -> Iterator[Row]:
        from sklearn.tree import DecisionTreeClassifier

        table, region = sh.precedents(self.spinner), self.spinner.region
        models = sh.Recognizer(), DecisionTreeClassifier(random_state=0)
        spread = np.random.default_rng(SEED).normal(0, 0.1 * region.half_width, (1000, *table.states.shape))
        states = np.vstack([table.states, *(table.states + spread[1:])])
        numbers = np.unique(table.actions, return_inverse=True)[1]
        for kind, labels in (("numbers", numbers), ("names", np.asarray(table.actions))):
            sides = [partial(model.fit(table.states, labels).predict, states) for model in models]
            (ours, found), (theirs, expected) = self.race(*sides)
            # They must agree on the precedents, which come first. Between those, each draws its own borders.
            agrees = (found == expected)[: len(labels)].all() and (found == expected).mean() > 0.8
            yield Row(f"`predict`, a million {kind}", "scikit-learn tree", ours, theirs, bool(agrees))

    def workers(self) -> Iterator[Row]:
        sides = self.campaign(16_384), self.campaign(16_384, workers=1)
        (two, by_two), (one, by_one) = self.race(*sides)
        same = all(np.array_equal(by_two[name], by_one[name], equal_nan=True) for name in by_one)
        yield Row("Campaign on two workers", "ours on one", two, one, same)

    def plant(self) -> Iterator[Row]:
        names = {"features.names": self.spinner.feature_names, "actuators.names": self.spinner.input_names}
        own = self.spinner.with_overrides({"plant.model": str(SIMULATORS / "own_plant.py"), **names})
        (ours, found), (theirs, expected) = self.race(self.campaign(8192, own), self.campaign(8192))
        yield Row(
            "A user's plant file", "the same, built in", ours, theirs, alike_run_by_run(expected, found)
        )

    def start(self) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as bytecode:
            # Both sides load bytecode, as after an ordinary install, whatever this shell says.
            environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
            sides = [
                partial(
                    subprocess.run, [sys.executable, *words], env=environment, check=True, capture_output=True
                )
                for words in (["-m", "steadyhold", "run", "spinner"], ["-c", "import control"])
            ]
            for side in sides:
                side()
            (ours, _), (theirs, _) = race(*sides, seconds=1.0 if self.quick else 3.0)
        yield Row("Warm `steadyhold run spinner`", "`import control`", ours, theirs)


WORKS = {
    **dict.fromkeys(("jax", "estimator", "numpy", "predict"), (1, 2)),
    **dict.fromkeys(("release", "single", "gymnasium", "plant", "start"), (1,)),
    "workers": (2,),
}
"""And the counts of cores on which each is timed."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="smaller work and fewer repeats")
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--cores", type=int, choices=(1, 2), help="default: one, then two")
    options = parser.parse_args()
    if options.cores is None:  # Libraries size their thread pools once, so each count needs its own process.
        command = [sys.executable, __file__, *sys.argv[1:], "--cores"]
        sys.exit(max(subprocess.run([*command, cores], check=False).returncode != 0 for cores in "12"))
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < options.cores:
        parser.error(f"this process may use only {len(allowed)} core")
    os.sched_setaffinity(0, allowed[-options.cores :])
    bench, agreed = Bench(options.cores, options.quick), True
    title = f"On {options.cores} core{'s' * (options.cores > 1)}"
    print(f"\n{title:<36}{'Peer':<28}{'Ours, s':>9}{'Peer, s':>9}{'Ratio':>9}", flush=True)
    for work in options.only:
        for row in getattr(bench, work)() if options.cores in WORKS[work] else ():
            print(row, flush=True)
            agreed &= row.agrees is not False
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
