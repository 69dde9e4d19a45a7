import copy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh
from steadyhold_scenarios.loader import shipped_names

FENCED = {"region.abort": 0.1, "duration": 10.0}


def weave(state):
    """Any function of the state will do, if it uses many actions."""
    return int(abs(state[0]) * 1e6) % 20


def episode(env, choose, **start):
    seen, rewards, over = [env.reset(**start)[0]], [], False
    while not over:
        observation, reward, terminated, truncated, info = env.step(choose(seen[-1]))
        seen.append(observation)
        rewards.append(reward)
        over = terminated or truncated
    return np.array(seen), np.array(rewards), (terminated, truncated), info["metrics"]


@pytest.mark.parametrize(
    "name", [name for name in shipped_names() if sh.scenario(name).built_in or name == "cruise"]
)
def test_a_shipped_scenario_passes_check_env(name):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(f"steadyhold.gym:steadyhold/{name}-v0").unwrapped)


@pytest.mark.parametrize("name", ["spinner-rough", "spinner-kick"])
def test_an_episode_is_the_simulated_run(name):
    env = gymnasium.make("steadyhold.gym:steadyhold/Scenario-v0", scenario=sh.scenario(name))
    for index, start in enumerate(({"seed": 7}, {})):
        seen, rewards, ending, metrics = episode(env, weave, **start)
        run = sh.simulate(name, weave, seed=7, run=index)
        assert_array_equal(seen[:-1], run.measured)
        assert_allclose(-rewards.sum(), run.metrics["cost"], rtol=1e-12)
        np.testing.assert_equal(metrics, run.metrics)
        assert ending == (False, True)


def test_the_reward_is_minus_the_stated_cost():
    env = sh.ScenarioEnv("spinner")
    env.reset(seed=0, options={"start": [0.04, 0.0, 1.0]})
    reward = env.step(env.action_names.index("x+"))[1]
    assert reward == pytest.approx(-0.25 * (0.4 + 0.5 * 0.4**2 + 0.03 * 2**2 + 0.6 * 1.5))


def test_reset_step_reset_is_a_fresh_start():
    overrides = {"duration": 20.0, "events": [{"time": 5.0, "kind": "dead", "actuator": "+tx"}]}
    used = sh.ScenarioEnv("spinner-rough", overrides)
    used.reset(seed=3)
    for _ in range(33):
        used.step(9)
    fresh = sh.ScenarioEnv("spinner-rough", overrides)
    np.testing.assert_equal(episode(used, weave, seed=3), episode(fresh, weave, seed=3))


def test_failing_is_no_timeout_and_is_worse_than_going_on_at_the_limits():
    env = sh.ScenarioEnv("spinner", FENCED)
    push = env.action_names.index("x+ strong")
    seen, rewards, ending, metrics = episode(env, lambda _: push, seed=0, options={"start": [0.09, 0, 1]})
    assert (ending, metrics["diverged"]) == ((True, False), True)
    assert np.abs(seen[-1] - [0, 0, 1]).max() > 0.1
    dearest = 0.25 * (3 * (0.03 * 5**2 + 0.6 * 4.5) + 2.4 + 1.2**2)
    assert rewards[-1] < -(40 - len(rewards)) * dearest - dearest
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_a_start_past_the_limits_fails_at_the_first_step():
    starts = [[0.5, 0.0, 1.0], [0.0, 0.0, 1.0]]
    single, vector = sh.ScenarioEnv("spinner", FENCED), sh.ScenarioVectorEnv("spinner", 2, FENCED)
    single.reset(options={"start": starts[0]}), vector.reset(options={"start": starts})
    _, rewards, terminated, *_ = vector.step([0, 0])
    assert (single.step(0)[1:3], terminated.tolist()) == ((rewards[0], True), [True, False])


EVENTFUL = FENCED | {
    "duration": 7.0,
    "events": [
        {"time": 0.0, "kind": "noise", "factor": 3.0},
        {"time": 0.5, "kind": "set", "parameter": "sink", "value": 5e-3},
        {"time": 1.0, "kind": "weak", "actuator": "+tx", "factor": 0.5},
        {"time": 1.0, "kind": "kick", "change": [0.01, 0.0, 0.0]},
        {"time": 2.0, "kind": "override", "action": "y+ strong"},
        {"time": 3.0, "kind": "release"},
        {"time": 3.0, "kind": "set", "parameter": "drag", "value": 0.5},
        {"time": 4.0, "kind": "disturbance", "factor": 5.0},
        {"time": 5.0, "kind": "frozen", "feature": "wy"},
        {"time": 6.0, "kind": "dead", "actuator": "ty"},
    ],
}


@pytest.mark.parametrize(
    "overrides", [FENCED, {"duration": 5.0}, EVENTFUL], ids=["some fail", "all time out", "events"]
)
def test_each_copy_of_the_vector_environment_runs_as_a_single_one(overrides):
    copies = 12
    vector = gymnasium.make_vec("steadyhold.gym:steadyhold/spinner-rough-v0", copies, overrides=overrides)
    assert isinstance(vector, sh.ScenarioVectorEnv)
    singles = gymnasium.vector.SyncVectorEnv(
        [lambda first=first: EveryNthRun(overrides, first, copies) for first in range(copies)]
    )
    seen = vector.reset(seed=4)[0]
    assert_array_equal(seen, singles.reset(seed=[4] * copies)[0])
    endings = np.zeros(2, int)
    for step in range(100):
        vector = copy.deepcopy(vector) if step == 50 else vector
        actions = np.array([weave(state) for state in seen])
        (*ours, info), (*theirs, expected) = vector.step(actions), singles.step(actions)
        np.testing.assert_equal(ours, theirs)
        np.testing.assert_equal(info, {key: value for key, value in expected.items() if "seed" not in key})
        seen, endings = ours[0], endings + np.sum(ours[2:], axis=1)
    assert endings[1] > 5
    assert (endings[0] > 5) == ("region.abort" in overrides)


class EveryNthRun(gymnasium.Wrapper):
    def __init__(self, overrides, first, stride):
        super().__init__(sh.ScenarioEnv("spinner-rough", overrides))
        self.runs = iter(range(first, 10**6, stride))

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed, options={"run": next(self.runs)})


@pytest.mark.parametrize("action", [20, -1, 1.0, "coast"])
def test_an_action_outside_the_space_is_refused(action):
    single, vector = sh.ScenarioEnv("spinner"), sh.ScenarioVectorEnv("spinner", 2)
    for env, given in ((single, action), (vector, [0, action])):
        env.reset()
        with pytest.raises(sh.InputError, match="from 0 to 19"):
            env.step(given)


def test_a_recognizer_plays_a_scenario_by_its_action_names(spinner_recognizer):
    played = sh.play_episodes(sh.ScenarioEnv("spinner"), spinner_recognizer, episodes=1, seed=5)
    assert_allclose(-played.returns, sh.simulate("spinner", spinner_recognizer, seed=5).metrics["cost"])


@pytest.mark.parametrize(
    ("name", "said"), [("Pendulum-v1", "TransformAction"), ("CartPole-v1", "gives 2, .* 0, 1")]
)
def test_actions_that_an_outside_environment_cannot_take_are_explained(name, said):
    with pytest.raises(sh.InputError, match=said):
        sh.play_episodes(name, lambda _state: 2)


@pytest.mark.parametrize("names", [["WZ", "wy (rad/s)", "wx"], ["wy"]])
def test_rules_play_a_scenario_by_the_names_of_its_features(names):
    states = np.random.default_rng(0).normal(0, 1e-3, size=(200, len(names)))
    labels = np.where(states[:, -1] > 0, "y-", "y+")
    recognizer = sh.Recognizer().fit(states, labels, feature_names=names)
    env = gymnasium.make("steadyhold.gym:steadyhold/spinner-v0", overrides={"duration": 10.0})
    played = sh.play_episodes(env, recognizer, episodes=1)
    expected = recognizer.predict(played.states[:, [2, 1, 0] if len(names) == 3 else [1]])
    assert_array_equal(np.take(env.unwrapped.action_names, played.actions), expected)
    with pytest.raises(sh.InputError, match="None is named 'energy'"):
        sh.play_episodes(env, sh.Recognizer().fit([[0]], ["coast"], feature_names=["energy"]))


def test_a_controller_plays_a_scenario_by_the_values_of_its_actions(pendulum):
    env = sh.ScenarioEnv(pendulum, {"actions": {"on": [1.0], "off": [0.0]}})
    assert set(sh.play_episodes(env, lambda _state: 0.0, 1, max_episode_steps=3).actions) == {1}
    with pytest.raises(sh.InputError, match="value of the action 'off' but the place of 'on'"):
        sh.play_episodes(env, lambda _state: 0)


def test_rules_fitted_to_a_log_play_its_environment():
    log = sh.play_episodes("CartPole-v1", lambda state: state[3] > 0, episodes=2, max_episode_steps=30)
    for labels in (log.actions, log.actions == 1, log.actions.astype(float)):
        recognizer = sh.Recognizer().fit(log.states, labels, feature_names=["x", "v", "angle", "rate"])
        again = sh.play_episodes("CartPole-v1", recognizer, episodes=2, max_episode_steps=30)
        assert_array_equal(again.actions, log.actions)


def test_an_episode_that_never_ends_meets_a_stated_limit(monkeypatch):
    def against_the_wall(_state):
        return 3

    monkeypatch.setattr("steadyhold.gym.outside.MOST_UNLIMITED_STEPS", 50)
    with pytest.raises(sh.InputError, match=r"after 50 steps.*max_episode_steps"):
        sh.play_episodes("CliffWalking-v1", against_the_wall)
    cut = sh.play_episodes("CliffWalking-v1", against_the_wall, 2, max_episode_steps=70)
    limited = sh.play_episodes(gymnasium.make("CliffWalking-v1", max_episode_steps=70), against_the_wall, 2)
    assert cut.returns.tolist() == limited.returns.tolist() == [-70, -70]


def test_observations_rescale_to_the_limits_and_stay_within_their_bounds():
    env = gymnasium.wrappers.RescaleObservation(sh.ScenarioEnv("spinner", FENCED), -1.0, 1.0)
    assert_allclose(env.reset(options={"start": [0.09, -0.05, 1.0]})[0], [0.45, -0.25, 0], atol=0.02)
    kicked = FENCED | {"events": [{"time": 1.0, "kind": "kick", "change": [5.0, 0.0, 0.0]}]}
    env = sh.ScenarioEnv("spinner", kicked)
    seen, _, ending, _ = episode(env, lambda _: 0, seed=0)
    assert ending == (True, False) and all(map(env.observation_space.contains, seen))


@pytest.mark.parametrize("limit", [None, 7, 1000])
def test_seed_lists_masks_and_step_limits_act_as_in_gymnasiums_own_vector_environment(limit):
    ours, theirs = (
        gymnasium.make_vec(
            "steadyhold.gym:steadyhold/spinner-rough-v0", 4, mode, overrides=EVENTFUL, max_episode_steps=limit
        )
        for mode in ("vector_entry_point", "sync")
    )
    resets = {
        0: ([5, 9, 5, 2], None),
        3: (None, [True, False, False, True]),
        7: ([None, 4, None, 8], [False, True, True, False]),
        50: ([1, None, None, None], None),
    }
    endings = 0
    for step in range(70):
        if step in resets:
            seeds, mask = resets[step]
            seen, expected = (
                env.reset(seed=seeds, options=mask and {"reset_mask": np.array(mask)})[0]
                for env in (ours, theirs)
            )
            assert_array_equal(seen, expected)
        actions = np.array([weave(state) for state in seen])
        (*outcome, info), (*expected, their_info) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(outcome, expected)
        np.testing.assert_equal(info.get("metrics"), their_info.get("metrics"))
        seen, endings = outcome[0], endings + np.sum(outcome[2] | outcome[3])
    assert endings > 3


@pytest.mark.parametrize("bad", [{"seed": [1]}, {"seed": [1, -1]}, {"options": {"reset_mask": [0, 1]}}])
def test_a_reset_that_does_not_fit_the_copies_is_refused(bad):
    with pytest.raises(sh.InputError, match=r"seed|reset_mask"):
        sh.ScenarioVectorEnv("spinner", 2).reset(**bad)
