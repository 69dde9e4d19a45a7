"""Distil an agent for Gymnasium's Acrobot-v1 into rules."""

import numpy as np

import steadyhold as sh


def agent(state):
    """Pump energy in: twist the elbow against the swing of the shoulder, and with its own."""
    *_, shoulder_rate, elbow_rate = state
    return 1 + int(np.sign(np.tanh(elbow_rate) - 2 * np.tanh(shoulder_rate)))


names = ["cos1", "sin1", "cos2", "sin2", "shoulder_rate", "elbow_rate"]
rules = sh.distill("Acrobot-v1", agent, rules=6, rounds=5, feature_names=names)
print(rules)
for name, player in (("agent", agent), ("rules", rules)):
    returns = sh.play_episodes("Acrobot-v1", player, episodes=100, seed=10_000).returns
    print(f"Mean return of the {name} over 100 fresh episodes: {returns.mean():.1f}")
