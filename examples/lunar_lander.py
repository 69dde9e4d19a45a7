"""Distil Gymnasium's own pilot for LunarLander-v3 into rules. It needs Box2D: pip install box2d."""

import gymnasium
from gymnasium.envs.box2d.lunar_lander import heuristic

import steadyhold as sh

env = gymnasium.make("LunarLander-v3")


def agent(state):
    return heuristic(env, state)


names = ["x", "y", "vx", "vy", "angle", "rate", "left_leg", "right_leg"]
rules = sh.distill(env, agent, rules=16, feature_names=names)
print(rules)
for name, player in (("agent", agent), ("rules", rules)):
    returns = sh.play_episodes(env, player, episodes=100, seed=10_000).returns
    print(f"Mean return of the {name} over 100 fresh episodes: {returns.mean():.1f}")
