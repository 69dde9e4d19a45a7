"""A scenario's companion classifiers, fitted to the same precedents as its recognizer."""

from typing import Any

from steadyhold.design.cache import design_key, kept_document
from steadyhold.design.estimation import designed, seen_names
from steadyhold.design.logs import table_digest
from steadyhold.design.synthesize import precedents, seed_for
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.companion_policies import companion_policy
from steadyhold_controllers.scoring import score
from steadyhold_core.files import PathLike
from steadyhold_core.settings import one_of
from steadyhold_recognizer import storage
from steadyhold_recognizer.classifier import Classifier
from steadyhold_recognizer.methods.approximation.potential import Potential
from steadyhold_recognizer.methods.partitions.random_partitions import Partitions
from steadyhold_recognizer.methods.templates.template import Template
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario

COMPANIONS = ("partitions", "potential", "template")
_LENGTHS_TRIED = 10
_RUNS_A_LENGTH = 512
_AS_GOOD = 1.01


def companion(scenario: Scenario | PathLike, kind: str, seed: int | None = None) -> Any:
    """The scenario's `partitions`, `potential` or `template`, with the settings in its section of that name."""
    scenario = load_scenario(scenario)
    synthesis = scenario.spec.synthesis
    settings = dict(getattr(scenario.spec, one_of("kind", kind, COMPANIONS)))
    chosen = seed_for(scenario, seed)

    def fit() -> dict[str, Any]:
        table = precedents(scenario, chosen)
        blanks: list[Classifier]
        if kind == "template":
            blanks = _templates(scenario, settings)
        else:
            blanks = [Partitions(**settings, seed=chosen) if kind == "partitions" else Potential(**settings)]
        fitted = [
            blank.fit(table.states, table.actions, feature_names=table.feature_names) for blank in blanks
        ]
        return (fitted[0] if len(fitted) == 1 else _best_in_closed_loop(scenario, fitted)).to_dict()

    sample = synthesis.precedents, synthesis.action_column, table_digest(scenario), chosen
    return storage.from_dict(kept_document(design_key(scenario, kind, settings, sample), fit))


def _templates(scenario: Scenario, settings: dict[str, Any]) -> list[Classifier]:
    """One of each length: a term that repairs a few precedents can lose the plant, which only a run shows."""
    most = settings["terms"]
    lengths = {*range(1, min(most, _LENGTHS_TRIED)), most} if settings["allowance"] is None else {most}
    return [
        Template(**settings | {"terms": terms}, vectors=scenario.actions, axes=scenario.input_names)
        for terms in sorted(lengths)
    ]


def _best_in_closed_loop(scenario: Scenario, models: list[Classifier]) -> Classifier:
    """The first whose cost is as good as any."""
    world, names = designed(scenario).world, (seen_names(scenario), list(scenario.actions))
    runs = Budget.of(world).runs(_RUNS_A_LENGTH)
    costs = [score(world, companion_policy(model, *names), 0, runs).cost for model in models]
    return next(model for model, cost in zip(models, costs, strict=True) if cost <= _AS_GOOD * min(costs))
