"""A recognizer in words, for someone who reviews it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steadyhold_core import notebook
from steadyhold_core.arrays import Floats
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.signals import Signal

_WIDEST_ALIGNED = 100


def signal_line(signal: Signal, names: Sequence[str]) -> str:
    unit = f" ({signal.unit})" if signal.unit else ""
    return f"{signal.name}{unit} = {signal.formula(names)}"


def rule_lines(rules: Sequence[str], shares: Floats, whole: str) -> list[str]:
    """Number the rules, and give beside each the share of the `whole` on which it fires."""
    digits, width = len(str(len(rules))), min(max(map(len, rules)), _WIDEST_ALIGNED)
    return [
        f"{count:>{digits}}. {rule:<{width}}  # {_percent(share):>5}{f' of {whole}' if count == 1 else ''}"
        for count, (rule, share) in enumerate(zip(rules, shares.tolist(), strict=True), 1)
    ]


def html(caption: str, above: Sequence[str], rules: Sequence[str], shares: Floats) -> str:
    numbered = zip(range(1, len(rules) + 1), rules, map("{:.1%}".format, shares), strict=True)
    rows = [*(("", line, "") for line in above), *numbered]
    return notebook.table(caption, ("", "Rule", "Of the precedents"), rows)


def noted_shares(notes: dict[str, Any], rules: int) -> Floats | None:
    shares = notes.get("fired")
    is_fit = isinstance(shares, list | tuple | np.ndarray) and len(shares) == rules
    if is_fit and all(isinstance(share, int | float) and 0 <= share <= 1 for share in shares):  # type: ignore[union-attr]
        return np.array(shares, float)
    return None


def correctness(known: Precedents, errors: int, notes: dict[str, Any]) -> str:
    """What "correct" is worth depends on how much is admitted, so the claim never goes without that."""
    verdict = f"Wrong on {errors:,} of" if errors else "Correct on all"
    text = (
        f"{verdict} {len(known):,} precedents, which admit {known.choices.mean():.3g} of the "
        f"{known.sets.shape[1]:,} actions on average."
    )
    if tolerance := notes.get("tolerance"):
        text += f" Tolerance: {str(tolerance).removesuffix('.')}."
    return text


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def estimator_lines(document: Any) -> list[str]:
    """It comes from a file, so it may hold anything."""
    summary = document.get("summary") if isinstance(document, dict) else None
    return list(map(str, summary)) if isinstance(summary, list) else []
