"""Learn rules from logged episodes of Gymnasium's CartPole-v1, and run them there."""

import gymnasium
import numpy as np

import steadyhold as sh

GAINS = np.array([0.05, 0.15, 1.0, 0.3])


def expert(state):
    """Push the cart toward where the pole is going. Any logged player would serve."""
    return int(GAINS @ state > 0)


# A good player is soon upright and stays so. Many short episodes show the recoveries too.
openings = gymnasium.make("CartPole-v1", max_episode_steps=40)
log = sh.play_episodes(openings, expert, episodes=50, seed=0)
recognizer = sh.Recognizer().fit(
    log.states, log.actions, feature_names=["position", "velocity", "angle", "rate"]
)
tried = sh.play_episodes("CartPole-v1", recognizer, episodes=100, seed=1000)

print(f"{len(recognizer.rules)} rules from {len(log.states)} precedents")
print(f"Mean return over 100 fresh episodes: {tried.returns.mean():.1f}")
