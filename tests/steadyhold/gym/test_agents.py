"""Agents of other libraries, pictures of episodes, and distilling."""

import gymnasium
import numpy as np
import pytest

import steadyhold as sh

SPINNER = "steadyhold.gym:steadyhold/spinner-v0"


class Agent:
    """It answers as a model of Stable-Baselines3 does: at random unless told otherwise, and with a hidden state."""

    def __init__(self, env):
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def predict(self, observations, deterministic=False):
        return (
            np.asarray(observations)[..., 0] > 0
        ) + 1 if deterministic else self.action_space.sample(), None


def test_an_agent_controls_a_scenario_as_it_plays_the_environment():
    env = sh.ScenarioEnv("spinner", {"duration": 20.0})
    run, played = sh.simulate(env.scenario, Agent(env)), sh.play_episodes(env, Agent(env), 1)
    assert run.action_index.tolist() == played.actions.tolist() == (1 + (run.measured[:, 0] > 0)).tolist()
    with pytest.raises(sh.InputError, match="Train it on this scenario"):
        sh.simulate("spinner", Agent(gymnasium.make("CartPole-v1")))


@pytest.mark.filterwarnings("ignore")
def test_stable_baselines_trains_by_id_and_its_model_is_a_controller():
    baselines = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_util import make_vec_env

    baselines.PPO("MlpPolicy", SPINNER)
    model = baselines.PPO("MlpPolicy", make_vec_env(SPINNER, 2), n_steps=32, seed=0).learn(64)
    run = sh.simulate(sh.scenario("spinner", {"duration": 20.0}), model)
    assert run.action_index.tolist() == model.predict(run.measured, deterministic=True)[0].tolist()
    assert sh.campaign(run.scenario, model, runs=4).runs == 4
    assert len(sh.distill(SPINNER, model, 4, rounds=1, episodes=2, max_episode_steps=20).rules) <= 4


def test_a_copy_is_drawn_as_the_single_environment_is():
    env, envs = (
        gymnasium.make(SPINNER, render_mode="rgb_array"),
        gymnasium.make_vec(SPINNER, 2, render_mode="rgb_array"),
    )
    env.reset(seed=0), envs.reset(seed=0)
    first = env.render()
    for _ in range(20):
        env.step(1), envs.step(np.array([1, 2]))
    assert first.dtype == np.uint8 and first.shape[2] == 3 and (first != env.render()).any()
    assert [(frame == env.render()).all() for frame in envs.render()] == [True, False]


def test_an_agent_is_distilled_into_few_rules_that_play_as_well(tmp_path):
    def agent(state):
        return int(np.tanh(state @ [0.05, 0.15, 1.0, 0.3]) + 0.1 * state[2] ** 3 > 0)

    sh.distill("CartPole-v1", agent, 3, rounds=3, episodes=4, max_episode_steps=100).save(
        tmp_path / "rules.json"
    )
    rules = sh.load(tmp_path / "rules.json")
    assert len(rules.rules) <= 3 and rules.notes["mean_return"] == 100
    assert sh.play_episodes("CartPole-v1", rules, 5, seed=1000).returns.mean() > 400
