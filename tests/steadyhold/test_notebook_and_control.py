"""Showing results in a notebook, and handing a controller back to python-control."""

from xml.etree import ElementTree

import control
import numpy as np
import pytest

import steadyhold as sh

PLANT = control.ss(
    [[0, 1], [-2, -0.3]],
    [[0], [1.5]],
    np.eye(2),
    0,
    states=["x", "v"],
    outputs=["x", "v"],
    inputs="force",
    name="plant",
)


@pytest.fixture(scope="module")
def scenario():
    region = {"target": [0, 0], "half_width": 0.3, "start": 0.5, "settle": 3.0}
    stated = {"duration": 6.0, "plant": {"model": PLANT.sample(0.1)}, "region": region}
    return sh.scenario(stated | {"title": "<b>Mine", "inputs": {"force": [-1, 0, 1]}})


@pytest.fixture(scope="module")
def rules():
    states = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    force = -np.sign(states.sum(axis=1)) * (np.abs(states.sum(axis=1)) > 0.1)
    return sh.Recognizer().fit(states, force + 0.0, feature_names=["x", "v"], signals={"s<": "x + v"})


@pytest.mark.parametrize("with_memory", [False, True])
def test_python_control_runs_our_controller_as_we_do(scenario, rules, with_memory):
    controller = "lqr-pwpf" if with_memory else rules
    run = sh.simulate(scenario, controller, start=[0.5, 0.2])
    loop = control.interconnect(
        [PLANT.sample(0.1), sh.to_control(scenario, controller)], inputs=[], outputs=["x", "v"]
    )
    response = control.input_output_response(loop, run.time, 0, [[0.5, 0.2], 0])
    assert len(set(run.action)) == 3
    np.testing.assert_allclose(response.outputs.T, run.features, atol=1e-12)


def test_results_show_themselves_and_text_stays_text(scenario, rules):
    run, campaign = sh.simulate(scenario, rules), sh.campaign(scenario, rules, runs=8)
    shown = [scenario, rules, run, campaign, sh.Proof(scenario, "rules", reason="a < b")]
    pages = [ElementTree.fromstring(f"<div>{each._repr_html_()}</div>") for each in shown]
    for page, words in zip(pages, ["<b>Mine", "s< = x + v", "force", "of 8 runs", "a < b"], strict=True):
        assert words in "".join(page.itertext())
    assert len(list(pages[2].iter("polyline"))) == 3

    steps, runs = run.to_frame(), campaign.to_frame()
    assert steps.index[10] == 1.0 and steps["v"].iloc[10] == run.features[10, 1]
    assert steps["action"].tolist() == run.action.tolist()
    assert runs.loc[0, "cost"] == run.metrics["cost"] and len(runs) == 8
