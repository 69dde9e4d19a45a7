"""A classical switching law as a controller."""

from dataclasses import replace

import numpy as np

from steadyhold_controllers.classical.switching_law import SwitchingLaw, law_family
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.estimator_file import check_fit
from steadyhold_controllers.tuning.knobs import Knobs, shortened
from steadyhold_sim.loop.policy import Policy


class SwitchingController(Controller):
    model: SwitchingLaw
    model_type, is_stored = SwitchingLaw, True

    def new_policy(self) -> Policy:
        world = self.scenario.design_world
        if self.estimator is not None:
            check_fit(self.estimator, self.scenario)
            world = replace(world, estimator=self.estimator)
        return law_family(self.model.kind, self.scenario, world).checked_policy(self.model.parameters)

    @property
    def wanted_names(self) -> tuple[str, ...]:
        return self.scenario.feature_names

    def knobs(self) -> Knobs:
        law = self.model
        names, values = list(law.parameters), np.array(list(law.parameters.values()))
        return Knobs(
            len(names),
            lambda at: replace(law, parameters=dict(zip(names, shortened(values * np.exp(at)), strict=True))),
        )
