"""The companion classifiers in the loop, and learning during a run."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold_sim.loop.batch import simulate_runs


@pytest.mark.parametrize(
    ("name", "kind"),
    [("spinner-taught", "partitions"), ("spinner-potential", "potential"), ("spinner-template", "template")],
)
def test_each_holds_the_spinner_in_the_compiled_loop_as_it_predicts(spinner, name, kind):
    controller = controller_for(spinner, kind)
    assert controller.policy.is_compiled and sh.scenario(name).spec.controller == kind
    runs = 300 if kind == "template" else 30  # benchmarks/methods.py simulates 300 of each.
    assert sh.campaign(spinner, controller, runs).metrics["held"].all()
    run = sh.simulate(spinner, controller)
    assert_array_equal(run.action, controller.model.predict(run.measured))


def test_the_spinners_template_is_short(spinner):
    assert sh.companion(spinner, "template").coefficient_count <= 15


def test_corrections_are_obeyed_at_once_and_leave_the_given_model_alone(spinner, tmp_path):
    model = sh.companion(spinner, "partitions")
    given, steps, taught = model.to_dict(), [400, 600, 800], ["y+", "y-", "z+ strong"]
    run = sh.simulate("spinner-taught", model)
    assert run.action[steps].tolist() == taught and not set(model.predict(run.measured[steps])) & set(taught)
    assert model.to_dict() == given
    run.save(tmp_path / "taught.run")
    run = sh.load_run(tmp_path / "taught.run")
    assert run.check() is None
    assert_array_equal(sh.corrections(run).states, run.measured[steps])
    assert_array_equal(sh.corrected(run).predict(run.measured[800:]), run.action[800:])


def test_each_run_of_a_campaign_learns_on_its_own():
    scenario = sh.scenario("spinner-taught")
    alone = [sh.simulate(scenario, run=index).metrics["cost"] for index in range(3)]
    assert sh.campaign(scenario, runs=3, workers=2).metrics["cost"].tolist() == alone
    assert (
        simulate_runs(scenario.world, controller_for(scenario).policy, 0, range(3))["cost"].tolist() == alone
    )


def test_a_model_with_its_own_order_of_features_and_numbered_actions_is_taught_in_those(spinner):
    table, names = sh.precedents(spinner), list(spinner.actions)
    known = table.actions != "y+"  # The first correction is then of an action that it has never seen.
    numbers = [names.index(action) for action in table.actions[known]]
    model = sh.Partitions(5).fit(table.states[known, ::-1], numbers, feature_names=["wz", "wy", "wx"])
    run = sh.simulate("spinner-taught", model)
    assert run.action[400] == "y+" and sh.corrected(run).decide(run.measured[400, ::-1]) == names.index("y+")


def test_a_controller_that_cannot_learn_goes_on_unchanged():
    assert np.array_equal(*(sh.simulate(name, "template").state for name in ("spinner", "spinner-taught")))
