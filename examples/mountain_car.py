"""Learn rules from logged episodes of Gymnasium's MountainCar-v0, and run them there."""

import steadyhold as sh

LEFT, RIGHT = 0, 2


def expert(state):
    """Swing with the motion, and turn back early where climbing on gains nothing."""
    position, velocity = state
    if velocity == 0:
        return LEFT if position > -0.48 else RIGHT
    if velocity < 0:
        return LEFT if position > -0.9 else RIGHT
    return LEFT if -0.42 < position < 0 and velocity < 0.004 else RIGHT


log = sh.play_episodes("MountainCar-v0", expert, episodes=30, seed=0)
recognizer = sh.Recognizer().fit(log.states, log.actions, feature_names=["position", "velocity"])
tried = sh.play_episodes("MountainCar-v0", recognizer, episodes=100, seed=1000)

print(f"{len(recognizer.rules)} rules from {len(log.states)} precedents")
print(f"Mean return over 100 fresh episodes: {tried.returns.mean():.1f}")
