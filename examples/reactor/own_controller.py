"""Run a plain function beside the synthesized rules, on the same starts and noise."""

from pathlib import Path

import steadyhold as sh

reactor = sh.scenario(Path(__file__).with_name("reactor.toml"))


def two_level(measured):
    _concentration, temperature = measured
    if abs(temperature - 350) > 0.8:
        return "quench" if temperature > 350 else "heat"
    return "cool" if temperature > 350 else "warm"


for controller in (two_level, "avo"):
    tried = sh.campaign(reactor, controller, runs=20)
    held, cost = tried.metrics["held"].sum(), tried.metrics["cost"].mean()
    print(f"{tried.controller.name}: held {held} of {tried.runs}, mean cost {cost:.1f}")
