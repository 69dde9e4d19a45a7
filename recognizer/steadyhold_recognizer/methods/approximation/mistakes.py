"""Learning from mistakes: the learner on the loss max(0, the strongest rival's score - the true class's)."""

from collections.abc import Callable

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.progress import task
from steadyhold_recognizer.methods.approximation.learner import Learner

_LOOKED_AT_ONCE = 64


def correct_mistakes(
    learner: Learner,
    scores_of: Callable[[slice], Floats],
    correct: Callable[[int, int], None],
    codes: Integers,
    passes: int,
) -> Floats:
    """Cycle through the rows until a pass has no mistake, calling `correct(row, rival)` on each. A tie is one.

    `scores_of(rows)` gives a new array of each class's present score. If the mistakes never stop, the last
    coefficients are no better than any, so this gives those that ended a pass with the fewest errors.
    """
    best, fewest = learner.c, np.inf
    with task("Correcting mistakes") as report:
        for done in range(passes):
            row, clean = 0, True
            while row < len(codes):
                rows = slice(row, row + _LOOKED_AT_ONCE)
                scores, truth = scores_of(rows), codes[rows]
                places = np.arange(len(truth)), truth
                own, scores[places] = scores[places], -np.inf
                wrong = own <= scores.max(axis=1)
                first = int(wrong.argmax())
                if wrong[first]:
                    correct(row + first, int(scores[first].argmax()))
                    row, clean = row + first + 1, False
                else:
                    row += _LOOKED_AT_ONCE
            if clean:
                return learner.c
            if (errors := (scores_of(slice(None)).argmax(axis=1) != codes).sum()) <= fewest:
                best, fewest = learner.c.copy(), errors
            report(done / passes)
    return best
