"""Time the simulator beside its peers, on the same work, on one core and on two, and check that they agree.

    uv run --group benchmarks python benchmarks/peers.py [--quick] [--only WORK ...]

Each side is compiled and warm before it is timed, the sides take turns, and each keeps its best time. The
peers fly scikit-learn's tree, and Steadyhold its rule list, both learnt from the same precedents. To check
agreement, Steadyhold flies that same tree. Exits 1 if results disagree. Linux only, for CPU affinity.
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

SEED = 0


class Row(NamedTuple):
    work: str
    peer: str
    ours: float
    theirs: float
    target: float
    agrees: bool | None = None

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        check = {None: "", True: "agree", False: "DISAGREE"}[self.agrees]
        return (
            f"{self.work:<32}{self.peer:<28}{self.ours:>9.4g}{self.theirs:>9.4g}{ratio:>8.2f}x{self.target:>7g}x  "
            f"{'met' if ratio >= self.target else 'missed':<8}{check}"
        )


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
    """Rounding may tip a decision at a face, after which that run differs."""
    theirs = {name: theirs[name] for name in theirs.keys() & ours.keys()}  # A user's plant has others.
    same = [np.isclose(ours[name], theirs[name][: len(ours[name])], rtol=1e-9) for name in theirs]
    return bool(np.all(same, axis=0).mean() > 0.9) and alike_on_average(
        ours, {name: values[: len(ours[name])] for name, values in theirs.items()}, 1e-3
    )


class Bench:
    def __init__(self, cores: int, quick: bool) -> None:
        self.cores, self.quick = cores, quick
        self.race = partial(race, seconds=0.5 if quick else 3.0)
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

    def starts(self, runs: int) -> np.ndarray:
        """The true states that Steadyhold's runs start from."""
        exact = sh.ScenarioVectorEnv(self.spinner, runs, {"sensors.uniform": 0.0})
        return exact.reset(seed=SEED)[0]

    def campaign(self, runs: int, scenario=None, workers=None) -> Callable[[], dict]:
        scenario, workers = scenario or self.spinner, workers or self.cores
        sh.campaign(scenario, self.recognizer, 1)
        return lambda: sh.campaign(scenario, self.recognizer, runs, SEED, workers).metrics

    def campaigns(self) -> Iterator[Row]:
        from simulators import in_jax, in_numpy

        expected = sh.campaign(self.spinner, self.tree, 1024, SEED).metrics
        with multiprocessing.get_context("spawn").Pool(self.cores) as pool:
            peers = (
                partial(in_jax.campaign_of(self.tree), cores=self.cores),
                partial(in_numpy.campaign, self.tree, cores=self.cores, pool=pool),
            )
            for peer in peers:
                peer(self.starts(self.cores), SEED)
            for runs in (1024, self.many):
                sides = [partial(peer, self.starts(runs), SEED) for peer in peers]
                (ours, _), (jax, by_jax), (numpy, by_numpy) = self.race(self.campaign(runs), *sides)
                work, first = f"Campaign, {runs:,} runs", {name: row[:1024] for name, row in by_numpy.items()}
                yield Row(work, "JAX", ours, jax, 5, alike_run_by_run(expected, by_jax))
                yield Row(
                    work, "NumPy, scikit-learn tree", ours, numpy, 30, alike_on_average(expected, first, 0.02)
                )

    def single(self) -> Iterator[Row]:
        from simulators import in_control

        steps = 20_000 if self.quick else 100_000
        long = self.spinner.with_overrides({"duration": steps * self.spinner.dt})
        expected = sh.simulate(long, self.tree, SEED)
        sh.simulate(long, self.recognizer)
        (ours, _), (theirs, found) = self.race(
            partial(sh.simulate, long, self.recognizer, SEED),
            partial(in_control.simulate, self.tree, expected.state[0], steps, SEED),
        )
        del found["peak_error"], found["settling_time"]  # One run's extremes depend on its own noise.
        agrees = alike_on_average(expected.metrics, found, 0.1)
        yield Row(f"One run, {steps:,} steps", "python-control", ours, theirs, 50, agrees)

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
        own.reset(seed=SEED)
        own.step(actions[0])
        (ours, expected), (theirs, found) = self.race(partial(play, own), partial(play, peer))
        return Row(work, "NumPy", ours, theirs, 2, alike_on_average(expected, found, tolerance))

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
            yield Row(f"`predict`, a million {kind}", "scikit-learn tree", ours, theirs, 10, bool(agrees))

    def workers(self) -> Iterator[Row]:
        if self.cores == 2:
            (two, by_two), (one, by_one) = self.race(
                self.campaign(self.many), self.campaign(self.many, workers=1)
            )
            same = all(np.array_equal(by_two[name], by_one[name], equal_nan=True) for name in by_one)
            yield Row("Campaign on two workers", "ours on one", two, one, 1.7, same)

    def plant(self) -> Iterator[Row]:
        file = Path(__file__).with_name("simulators") / "own_plant.py"
        names = {"features.names": self.spinner.feature_names, "actuators.names": self.spinner.input_names}
        own = self.spinner.with_overrides({"plant.model": str(file), **names})
        (ours, found), (theirs, expected) = self.race(self.campaign(8192, own), self.campaign(8192))
        yield Row(
            "A user's plant file", "the same, built in", ours, theirs, 0.9, alike_run_by_run(expected, found)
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
            (ours, _), (theirs, _) = race(*sides, seconds=2.0 if self.quick else 6.0)
        yield Row("Warm `steadyhold run spinner`", "`import control`", ours, theirs, 1)

    def memory(self) -> Iterator[str]:
        if self.cores == 2:
            runs = 10 * self.many
            # A child's peak, as the system reports it, starts from its parent's. This one is the process's own.
            script = (
                f"import steadyhold as sh; assert sh.campaign('spinner', runs={runs}, workers=2).pass_rate > 0.99; "
                "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
            )
            peak = int(subprocess.check_output([sys.executable, "-c", script])) * 1024 / 1e6
            yield f"Peak memory of a campaign of {runs:,} runs: {peak:.0f} MB (at most 1000 for a million)"


WORKS = ("campaigns", "single", "gymnasium", "predict", "workers", "plant", "start", "memory")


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
    print(f"\n{title:<32}{'Peer':<28}{'Ours, s':>9}{'Peer, s':>9}{'Ratio':>9}{'Target':>8}", flush=True)
    for work in options.only:
        for row in getattr(bench, work)():
            print(row, flush=True)
            agreed &= getattr(row, "agrees", None) is not False
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
