"""Gymnasium, both ways. Importing this package registers the scenarios as environments."""

try:
    import gymnasium
except ImportError as error:
    raise ImportError("Environments need Gymnasium: pip install 'steadyhold[gymnasium]'.") from error

from steadyhold.gym.distilling import distill
from steadyhold.gym.environment import ScenarioEnv
from steadyhold.gym.outside import Episodes, play_episodes
from steadyhold.gym.vector import ScenarioVectorEnv
from steadyhold_scenarios.loader import shipped_names, shipped_path

__all__ = ["Episodes", "ScenarioEnv", "ScenarioVectorEnv", "distill", "play_episodes"]


def _register(name: str, **arguments: str) -> None:
    gymnasium.register(
        f"steadyhold/{name}-v0",
        entry_point=f"{__name__}:ScenarioEnv",
        vector_entry_point=f"{__name__}:ScenarioVectorEnv",
        kwargs=arguments,
    )


_register("Scenario")
for _name in shipped_names():
    _register(_name, scenario=str(shipped_path(_name)))
