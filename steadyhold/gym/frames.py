"""An episode as a picture: each reading's recent past over its stable band, and the last action."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.batch import Batch

RENDER_MODES = ["rgb_array"]

_STEPS_SHOWN = 300
_WIDTH, _LEAST_HEIGHT, _HEADING, _LABELS, _LEAST_STRIP = 608, 400, 32, 150, 32


class Camera:
    """It keeps the observations that a frame shows, and nothing if there is no `render_mode`."""

    def __init__(self, scenario: Scenario, render_mode: str | None) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise InputError(
                f"render_mode = {render_mode!r}, and this environment has only 'rgb_array'. For a window, wrap it in "
                "gymnasium.wrappers.HumanRendering."
            )
        self._scenario, self._past = scenario, deque[Floats](maxlen=_STEPS_SHOWN if render_mode else 0)

    @property
    def frames_a_second(self) -> int:
        return min(max(round(1 / self._scenario.dt), 10), 60)

    def note(self, observations: Floats, replacing: bool = False) -> None:
        """A row for each lane. After a reset of some lanes, it is `replacing` the last ones."""
        if self._past.maxlen:
            if replacing and self._past:
                self._past.pop()
            self._past.append(observations.copy())

    def frame(self, episodes: Batch, lane: int) -> NDArray[np.uint8]:
        from PIL import Image, ImageDraw

        scenario, region, step = self._scenario, self._scenario.region, int(episodes.lanes.tally.clock[lane])
        past = np.array([each[lane] for each in self._past][-step - 1 :])
        height = max(_LEAST_HEIGHT, _HEADING + _LEAST_STRIP * past.shape[1])
        image, strip = Image.new("RGB", (_WIDTH, height), "white"), (height - _HEADING) / past.shape[1]
        draw, action = ImageDraw.Draw(image), list(scenario.actions)[episodes.lanes.action[lane]]
        draw.text(
            (8, 8), f"{scenario.name}    t = {step * scenario.dt:g} s    {action}", "black", font_size=14
        )
        across = _LABELS + (_WIDTH - _LABELS - 8) / _STEPS_SHOWN * np.arange(len(past))
        (targets,), sensors = scenario.sensors.outputs_of(region.target[None]), scenario.sensors
        envelopes, half_widths = map(
            sensors.by_output, (region.envelope, region.half_width * ~region.is_free)
        )
        for row, name in enumerate(scenario.output_names):
            middle, errors = _HEADING + strip * (row + 0.5), past[:, row] - targets[row]
            scale: Any = 0.45 * strip / (max(envelopes[row], np.abs(errors).max()) or 1.0)
            if half_widths[row]:
                band = scale * half_widths[row]
                draw.rectangle((_LABELS, middle - band, _WIDTH - 8, middle + band), "#CDEBDC")
            points = list(zip(across.tolist(), (middle - scale * errors).tolist(), strict=True))
            draw.line([points[0], *points], "#1F5FBF", 2)
            draw.text((8, middle - 8), f"{name[:12]} = {past[-1, row]:.3g}", "black", font_size=13)
        return np.array(image)
