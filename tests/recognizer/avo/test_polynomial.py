import numpy as np
import pytest

from steadyhold_recognizer.methods.avo import as_polynomial
from steadyhold_recognizer.rules.rule_list import Recognizer


@pytest.mark.parametrize("training", [None, 5, 28])
@pytest.mark.parametrize("seed", range(2))
def test_the_polynomial_answers_as_the_rules_do_on_and_beside_every_face(seed, training):
    rng = np.random.default_rng(seed)
    # Rounding repeats some states, which then admit several actions.
    states = rng.normal(size=(30, 2)).round(seed * 9) * [1e-6, 1e3]
    states[:2] = [[-4e-6, 4e3], [4e-6, -4e3]] if training == 28 else 0
    recognizer = Recognizer().fit(states, rng.choice(["a", "b", "c"], 30), training=training)
    algorithm = as_polynomial(recognizer)

    probes = [*states[:8], *(rng.normal(size=(8, 2)) * [1e-5, 1e4])]
    for rule in recognizer.rules:
        inside = np.clip(0, np.nextafter(rule.lower, np.inf), rule.upper)
        for k, face in [*enumerate(rule.lower), *enumerate(rule.upper)]:
            if np.isfinite(face):
                probes += [
                    np.where(np.arange(2) == k, x, inside)
                    for x in np.nextafter(face, [-np.inf, face, np.inf])
                ]
    for state, action in zip(probes, recognizer.predict(probes), strict=True):
        assert algorithm.estimates(state) == [int(label == action) for label in recognizer.labels]
    assert algorithm.operator.degree == recognizer.face_count
    known = recognizer.precedents
    assert len(algorithm.training.objects) == (known.training_count if training == 28 else len(known))
