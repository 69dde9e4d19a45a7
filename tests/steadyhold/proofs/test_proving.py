from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import steadyhold as sh
from benchmarks.proof import beyond_authority, with_busiest_rule_reversed
from benchmarks.pushing import late_starts, steps_outside
from steadyhold.design import coverage as proving
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.proof.search.claims import find_invariant_set
from steadyhold_controllers.proof.trusted.certificate import controller_digest, scenario_digest
from steadyhold_controllers.proof.trusted.checker import fault_in
from steadyhold_controllers.proof.trusted.paving import UNPROVED
from steadyhold_core.progress import listening
from steadyhold_recognizer.rules.room import is_correct
from steadyhold_scenarios import schema


def test_extreme_steps_never_leave_the_spinners_proved_set(spinner, spinner_recognizer):
    recognizer = spinner_recognizer
    assert is_correct(recognizer)
    proof = sh.prove(spinner, recognizer, reach=False)
    assert proof.holds
    assert proof.region_share > 0.5
    assert steps_outside(proof, recognizer, runs=2000, steps=25) == (50_000, 0)


@pytest.mark.parametrize("case", ["no control", "reversed", "disturbed"])
def test_the_proof_can_fail(spinner, spinner_recognizer, case):
    scenario = beyond_authority(spinner) if case == "disturbed" else spinner
    controller = "none" if case == "no control" else spinner_recognizer
    if case == "reversed":
        # The rules round one reversed rule may still hold the craft, so every rule with its action is reversed.
        pairs = zip(controller.rules, with_busiest_rule_reversed(spinner, controller).rules, strict=True)
        swap = {old.action: new.action for old, new in pairs if old != new}
        controller = controller.with_rules(
            replace(r, action=swap.get(r.action, r.action)) for r in controller.rules
        )
    proof = sh.prove(scenario, controller, budget=5000)
    assert not proof.holds
    assert proof.where
    assert "Not proved" in str(proof)
    # The cells fail too, and not only the runs that are tried first.
    rules = controller_for(scenario, controller).decision_list()
    assert find_invariant_set(scenario.world, rules, 5000).paving.rank.max() == UNPROVED


def test_every_start_arrives_in_the_time_proved(pendulum_proof):
    _, recognizer, proof = pendulum_proof
    assert (proof.holds, proof.start_share, proof.reason) == (True, 1, None)
    assert late_starts(proof, recognizer) == 0
    assert steps_outside(proof, recognizer, runs=500, steps=50)[1] == 0


def test_starts_beyond_recovery_are_left_out_and_one_is_simulated(pendulum_proof):
    scenario, recognizer, _ = pendulum_proof
    # Past 0.54 rad gravity is stronger than the motor.
    proof = sh.prove(
        scenario.with_overrides({"region.start": [0.8, 0.3]}), recognizer, budget=30_000, method="paving"
    )
    assert proof.has_set
    assert not proof.holds
    assert 0.2 < proof.start_share < 0.54 / 0.8
    assert not proof.escape.metrics["held"]
    assert "30,000 cells" in proof.reason


def test_runs_may_go_beyond_a_narrow_envelope(pendulum_proof):
    scenario, recognizer, _ = pendulum_proof
    narrow = scenario.with_overrides({"region.envelope": scenario.region.start.tolist()})
    assert sh.prove(narrow, recognizer).start_share == 1


def test_a_set_is_measured_against_the_region_and_not_its_own_box(pendulum_proof):
    scenario, _, proof = pendulum_proof
    wider = scenario.with_overrides({"region.half_width": (2 * scenario.region.half_width).tolist()})
    assert replace(proof, scenario=wider).region_share == pytest.approx(proof.region_share / 4)


def test_bounded_effects_are_covered_and_large_ones_defeat_it(pendulum_proof):
    scenario, recognizer, plain = pendulum_proof
    small = {
        "sensors.bias": 3e-4,
        "sensors.quantum": 2e-4,
        "actuators.thrust_error": 0.05,
        "dispersion.mass": 0.05,
    }
    proof = sh.prove(scenario.with_overrides(small), recognizer, reach=False)
    assert 0.5 < proof.region_share < plain.region_share
    assert "mass = 1 ± 5%" in str(proof)
    for key, large in zip(small, (0.06, 0.2, 0.99, 0.9), strict=True):
        rough = scenario.with_overrides({key: large})
        rules = controller_for(rough, recognizer).decision_list()
        assert find_invariant_set(rough.world, rules, 5000).paving.rank.max() == UNPROVED, key


def test_the_checker_verifies_cells_and_not_only_digests(pendulum_proof):
    scenario, recognizer, proof = pendulum_proof
    good, world = proof.certificate, scenario.world
    rules = controller_for(scenario, recognizer).decision_list()
    assert fault_in(good, world, rules) is None

    idle = rules._replace(actions=0 * rules.actions)
    assert "another controller" in fault_in(good, world, idle)
    assert "may leave" in fault_in(replace(good, controller=controller_digest(idle)), world, idle)
    heavy = scenario.with_overrides({"plant.mass": 3.0}).world
    assert "another plant" in fault_in(good, heavy, rules)
    assert "may leave" in fault_in(replace(good, scenario=scenario_digest(heavy)), heavy, rules)

    kept, approach = good.invariant, good.approach
    forgeries = {
        "may leave": replace(good, invariant=replace(kept, rank=0 * kept.rank)),
        "empty": replace(good, invariant=replace(kept, rank=0 * kept.rank + UNPROVED)),
        "not inside": replace(good, invariant=replace(kept, box=1.01 * kept.box)),
        "no nearer": replace(good, approach=replace(approach, rank=np.minimum(approach.rank, 3))),
        "ends outside": replace(good, approach=replace(approach, rank=np.minimum(approach.rank, 0))),
    }
    for words, forged in forgeries.items():
        assert words in fault_in(forged, world, rules)


@pytest.mark.parametrize(
    ("name", "overrides", "words"),
    [
        ("spinner", {"sensors.random_walk": [0, 1e-9, 0]}, "sensors.random_walk is noise with no bound"),
        ("spinner", {"sensors.delay": 4.0}, "51 states"),
        ("spinner", {"actuators.minimum_impulse": 0.01}, "actuators.minimum_impulse"),
        ("spinner-stuck", {}, "events"),
        ("spinner", {"substeps": 100}, "100 steps a period"),
        ("spinner", {"region.half_width": 1e-15}, "lost in the rounding"),
    ],
)
def test_what_is_not_covered_is_not_proved(name, overrides, words):
    proof = sh.prove(sh.scenario(name, overrides))
    assert not proof.holds
    assert words in proof.reason


def test_an_effect_that_the_proof_has_not_heard_of_is_refused():
    class Sensors(schema.SensorsTable):
        hysteresis: float = 0.0

    scenario = sh.scenario("spinner", {"sensors.gaussian": [0.0, 0.0, 0.0]})
    assert proving.uncovered(scenario) is None
    scenario.spec = scenario.spec.model_copy(update={"sensors": Sensors(hysteresis=1.0)})
    assert "sensors.hysteresis" in proving.uncovered(scenario)


def test_features_that_decay_unaided_need_no_thin_cells(spinner):
    actions = {"coast": [0.0, 0.0, 0.0], "x+": [100.0, 0.0, 0.0]}
    damped = {"plant.drag": 40.0, "region.target": [0.0, 0.0, 0.0], "switching": {}, "actions": actions}
    assert (
        sh.prove(
            spinner.with_overrides(damped), "none", budget=3000, reach=False, method="paving"
        ).region_share
        > 0.3
    )


def test_only_rule_lists_are_proved(spinner):
    assert "rule list" in sh.prove(spinner, lambda state: "coast").reason


def test_a_plant_that_branches_is_proved_on_both_ways_but_not_if_it_loops(pendulum_proof, pendulum):
    plant = Path("pendulum_plant.py")
    source = plant.read_text()

    def proof(gravity, before=""):
        plant.write_text(before + source.replace("sin(angle)", gravity))
        return sh.prove(pendulum, pendulum_proof[1], reach=False, budget=5000)

    assert proof("(sin(angle) if angle < 9 else 100.0)").holds
    assert not proof("(100.0 * angle if abs(angle) > 0.001 else sin(angle))").has_set
    assert (
        "`if`" in proof("sin(turned(angle))", "def turned(x):\n while x > 4: x -= 6.28\n return x\n").reason
    )


@pytest.mark.filterwarnings("ignore:.*runs as plain Python")
def test_a_plant_that_is_another_on_intervals_only_outside_the_region_is_not_proved(pendulum_proof, pendulum):
    plant = Path("pendulum_plant.py")
    stop = "def stop(x):\n return max(x - 0.1, 0.0) ** 0.5 if isinstance(x, float) else 0.0\n"
    plant.write_text(stop + plant.read_text().replace("sin(angle)", "sin(angle) - stop(angle)"))
    proof = sh.prove(sh.scenario(pendulum, {"duration": 100.0}), pendulum_proof[1], budget=5000)
    assert not proof.holds
    assert "other results" in proof.reason


@pytest.mark.filterwarnings("ignore:.*runs as plain Python")
def test_a_kept_proof_does_not_outlive_the_data_that_its_plant_reads(pendulum_proof, pendulum, monkeypatch):
    monkeypatch.setattr("steadyhold.proofs._escape", lambda *_: None)  # A lost run would hide a stale proof.
    plant = Path("pendulum_plant.py")
    site = "import json, types\nwith open('site.json') as f: SITE = types.SimpleNamespace(**json.load(f))\n"
    plant.write_text(site + plant.read_text().replace("GRAVITY /", "SITE.gravity[0] /"))
    for gravity, holds in ((9.81, True), (981.0, False), (9.81, True)):
        Path("site.json").write_text(f'{{"gravity": [{gravity}]}}')
        assert sh.prove(pendulum, pendulum_proof[1], budget=5000, reach=False).holds == holds


def test_it_shows_progress_and_gives_up_at_its_budget(spinner, spinner_recognizer):
    shares = []
    with listening(lambda title, share: shares.append(share) if "Proving" in title else None):
        proof = sh.prove(spinner, spinner_recognizer, budget=3000, method="paving")
    assert "3,000 cells" in proof.reason
    assert proof.escape is None
    assert any(share and 0.5 < share < 1 for share in shares)


def test_the_command_saves_a_certificate_and_checks_it(command, pendulum_proof):
    path = pendulum_proof[0].source
    proved = command("prove", path, "--out", "held.cert", "--json")
    assert (proved.code, proved.json["start_share"], proved.json["certificate"]) == (0, 1, "held.cert")
    checked = command("prove", path, "--check", "held.cert", "--json")
    assert checked.json | {"certificate": "held.cert"} == proved.json
    other = command("prove", path, "--check", "held.cert", "--controller", "none")
    assert (other.code, "rejected: it is for" in other.out) == (1, True)

    arrays = dict(np.load("held.cert"))
    np.savez("cut.npz", **arrays | {name: arrays[name][:-2] for name in ("invariant.axis", "invariant.rank")})
    Path("short.cert").write_bytes(Path("held.cert").read_bytes()[:-99])
    for bad in (
        ["--check", "cut.npz"],
        ["--check", "short.cert"],
        ["--check", path],
        ["--budget", 0],
        ["--out", path],
    ):
        refused = command("prove", path, *bad)
        assert (refused.code, "error: " in refused.err) == (2, True)


def test_a_steady_disturbance_refutes_rules_that_hold_against_noise(pendulum_proof):
    scenario = pendulum_proof[0]
    strongest = np.abs(scenario.world.commands).max()
    noisy = scenario.with_overrides({"disturbance.uniform": 1.1 * strongest, "region.half_width": [0.3, 1.5]})
    rules = sh.synthesize(scenario)
    assert sh.campaign(noisy, rules, runs=100).metrics["held"].all()
    proof = sh.prove(noisy, rules)
    assert not proof.has_set and not proof.escape.metrics["held"] and "steady disturbance" in str(proof)


def test_an_escaping_run_replays(command):
    failed = command("prove", "spinner", "--controller", "none", "--escape", "escape.run", "--out", "no.cert")
    assert (failed.code, Path("no.cert").exists()) == (1, False)
    assert not sh.load_run("escape.run").metrics["held"]
    assert command("replay", "escape.run", "--check").code == 0


@pytest.mark.filterwarnings("ignore:The rules for pendulum fail")
def test_synthesis_designs_for_the_proof_and_keeps_the_best_when_stopped(pendulum_proof, monkeypatch):
    scarce = pendulum_proof[0].with_overrides({"synthesis.precedents": 20, "synthesis.closed_loop": False})
    usual = sh.prove(scarce, budget=20_000)
    assert usual.start_share != 1
    recognizer, proof = sh.synthesize_proved(scarce, budget=20_000)
    assert proof.arrives_in_time and is_correct(recognizer)
    assert "bands" in recognizer.notes["attempts"][-1]
    assert late_starts(proof, recognizer) == 0
    costs = [sh.campaign(scarce, each, runs=256).metrics["cost"].mean() for each in (recognizer, "avo")]
    assert recognizer.notes["cost_over_usual"] == pytest.approx(costs[0] / costs[1], rel=0.2)

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("steadyhold.proved_synthesis._banded", stop)
    recognizer, proof = sh.synthesize_proved(scarce, budget=20_000)
    assert (proof.verdict, recognizer.notes["attempts"][-1][:7]) == (usual.verdict, "Stopped")


def test_synth_prove_says_what_it_proved(command, pendulum_proof):
    path = pendulum_proof[0].source
    assert command("synth", path, "--prove", "--json").json["proof"]["start_share"] == 1
    said = command("synth", path, "--prove").out
    assert "under the synthesized rules\nProved: an invariant set covers" in said


def test_the_report_and_the_window_draw_the_proved_set(pendulum_proof):
    from steadyhold.window.background_proof import ProvedSet

    scenario, recognizer, proof = pendulum_proof
    report = sh.Report(scenario, controller=recognizer, sections=["proof"], runs=5)
    picture = report.plot("proved-set").axes[0].images[0].get_array()
    assert (picture[..., 0] < 255).mean() * 1.15**2 == pytest.approx(proof.region_share, abs=0.02)
    drifting = sh.scenario(scenario, {"sensors.drift": 1e-9})
    unproved = sh.Report(drifting, controller=recognizer, sections=["proof"], runs=5)
    assert unproved.data["findings"][-1].startswith("Not proved")

    rim = ProvedSet(scenario, recognizer).rim(scenario.region.target, [1, 0])
    nudges = np.vstack([np.eye(2), -np.eye(2)]) * scenario.region.half_width / 32
    assert len(rim) > 100
    assert proof.contains(rim).all()
    assert not np.all([proof.contains(rim + nudge) for nudge in nudges], axis=0).any()
