"""Drawing in layout units, of which the screen is at least 1280 by 800, at the screen's own resolution."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pygame
from numpy.typing import ArrayLike
from pygame import FRect

from steadyhold.palette import Style
from steadyhold.window.theme import Colour, rgb
from steadyhold_core.arrays import Floats, Integers
from steadyhold_sim.plants.pose import about

LAYOUT_SIZE = (1280, 800)

Point = tuple[float, float]
Layers = dict[str, tuple[object, pygame.Surface]]

_FACES = {"plain": "DejaVuSans.ttf", "bold": "DejaVuSans-Bold.ttf", "mono": "DejaVuSansMono.ttf"}
_FARTHEST_PIXEL = 20_000
_OVERSAMPLING = 4


@dataclass(frozen=True)
class Hotspot:
    """What the mouse does in a rectangle. `click` is a press and release with no drag between."""

    rect: FRect
    press: Callable[[Point], object] | None = None
    drag: Callable[[Point, Point], object] | None = None
    click: Callable[[Point], object] | None = None
    wheel: Callable[[int], object] | None = None
    release: Callable[[], object] | None = None


class Canvas:
    """One frame. It gathers the hotspots of what is drawn; later ones lie on top."""

    def __init__(
        self, surface: pygame.Surface, mouse: Point = (-1, -1), layers: Layers | None = None
    ) -> None:
        self.surface, self._layers = surface, {} if layers is None else layers
        width, height = surface.get_size()
        self.scale = min(width / LAYOUT_SIZE[0], height / LAYOUT_SIZE[1])
        self.rect = FRect(0, 0, width / self.scale, height / self.scale)
        self.mouse = mouse
        self.hotspots: list[Hotspot] = []

    def pixels(self, rect: FRect) -> pygame.Rect:
        scale = self.scale
        left, top = round(rect.left * scale), round(rect.top * scale)
        return pygame.Rect(left, top, round(rect.right * scale) - left, round(rect.bottom * scale) - top)

    @contextmanager
    def clipped(self, rect: FRect) -> Iterator[None]:
        outer = self.surface.get_clip()
        self.surface.set_clip(self.pixels(rect).clip(outer))
        try:
            yield
        finally:
            self.surface.set_clip(outer)

    def layer(self, name: str, rect: FRect, key: object, paint: Callable[[], object]) -> None:
        """Paint a backdrop, or copy the last frame's if `key`, which is all that it depends on, is the same."""
        area = self.pixels(rect)
        if name in self._layers and self._layers[name][0] == (area, key):
            self.surface.blit(self._layers[name][1], area)
        else:
            paint()
            self._layers[name] = (area, key), self.surface.subsurface(area).copy()

    def box(
        self,
        rect: FRect,
        fill: Colour | None,
        edge: Colour | None = None,
        radius: float = 0,
        width: float = 1,
    ) -> None:
        area, corner = self.pixels(rect), round(radius * self.scale)
        if fill and corner and min(area.size) > 8 * corner:  # A plain fill is much the quicker.
            pygame.draw.rect(self.surface, fill, area, corner + 1, border_radius=corner)
            self.surface.fill(fill, area.inflate(-corner, -corner))
        elif fill and corner:
            pygame.draw.rect(self.surface, fill, area, border_radius=corner)
        elif fill:
            self.surface.fill(fill, area.clip(self.surface.get_clip()))
        if edge:
            pygame.draw.rect(self.surface, edge, area, self._thickness(width), border_radius=corner)

    def shade(self, rect: FRect, colour: Colour, opacity: float) -> None:
        area = self.pixels(rect)
        veil = pygame.Surface((max(area.w, 0), max(area.h, 0)), pygame.SRCALPHA)
        veil.fill((*colour, round(255 * opacity)))
        self.surface.blit(veil, area)

    def rule(self, start: Point, end: Point, colour: Colour, width: float = 1) -> None:
        """A level or upright line, on whole pixels."""
        ends = [(round(x * self.scale), round(y * self.scale)) for x, y in (start, end)]
        pygame.draw.line(self.surface, colour, ends[0], ends[1], self._thickness(width))

    def line(self, points: ArrayLike, colour: Colour, width: float = 1) -> None:
        at, thickness = self._in_pixels(points), self._thickness(width)
        if len(at) < 2:
            return
        if thickness > 2:
            pygame.draw.lines(self.surface, colour, False, at.tolist(), thickness)
            return
        # pygame smooths only thin lines, so a thicker one is three of them.
        for offset in [(0, 0)] if thickness == 1 else [(-0.45, -0.45), (0.45, -0.3), (-0.1, 0.5)]:
            corners = (at + offset).tolist()
            if len(corners) == 2:  # Given only two points, `aalines` draws the ends unrepeatably.
                pygame.draw.aaline(self.surface, colour, corners[0], corners[1])
            else:
                pygame.draw.aalines(self.surface, colour, False, corners)

    def polygons(self, corners: Iterable[Sequence[Point]], colours: Iterable[Sequence[int]]) -> None:
        """Filled and smoothed, in order. The corners must be near the screen."""
        scale, surface = self.scale, self.surface
        for points, colour in zip(corners, colours, strict=True):
            at = [(x * scale, y * scale) for x, y in points]
            pygame.draw.polygon(surface, colour, at)
            pygame.draw.aalines(surface, colour, True, at)

    def circle(self, centre: ArrayLike, radius: float, colour: Colour, width: float = 0) -> None:
        thickness = self._thickness(width) if width else 0
        pygame.draw.aacircle(
            self.surface, colour, self._in_pixels(centre).tolist(), radius * self.scale, thickness
        )

    def glow(self, centre: ArrayLike, radius: float, colour: Colour) -> None:
        sprite = _glow(max(round(radius * self.scale), 1), colour)
        self.surface.blit(sprite, sprite.get_rect(center=self._in_pixels(centre).tolist()))

    def markers(
        self, points: ArrayLike, actions: Integers, styles: Sequence[Style], size: float, opacity: float = 1
    ) -> None:
        """The marker of each of `actions`, centred on its point."""
        side, kinds = max(round(size * self.scale), 4), actions.tolist()
        sprites = {action: _marker(styles[action], side, opacity) for action in set(kinds)}
        corners = np.rint(self._in_pixels(points) - side / 2).astype(int).tolist()
        self.surface.fblits(zip(map(sprites.__getitem__, kinds), corners, strict=True))

    def marker(self, point: Point, style: Style, size: float) -> None:
        self.markers([point], np.zeros(1, np.int64), [style], size)

    def text(
        self,
        words: str,
        at: Point,
        colour: Colour,
        size: float = 12,
        face: str = "plain",
        align: float = 0,
        width: float = math.inf,
    ) -> FRect:
        """One line, centred on the height `at[1]`; `align` is 0 for left, 0.5 for centre and 1 for right.

        A line longer than `width` ends in an ellipsis. Gives the rectangle that it took.
        """
        scale = self.scale
        image = _text(words, face, round(size * scale), colour, min(width * scale, _FARTHEST_PIXEL) // 1)
        wide, high = image.get_size()
        left, top = round(at[0] * scale - align * wide), round(at[1] * scale - high / 2)
        self.surface.blit(image, (left, top))
        return FRect(left / scale, top / scale, wide / scale, high / scale)

    def width_of(self, words: str, size: float = 12, face: str = "plain") -> float:
        return _width(words, face, round(size * self.scale)) / self.scale

    def wrapped(
        self, pieces: Iterable[str], width: float, most: int, size: float = 12, face: str = "plain"
    ) -> list[str]:
        """Join `pieces` with spaces into at most `most` lines. The last takes all that is left."""
        lines: list[str] = []
        for piece in pieces:
            if lines and (len(lines) == most or self.width_of(f"{lines[-1]} {piece}", size, face) <= width):
                lines[-1] += f" {piece}"
            else:
                lines.append(piece)
        return lines

    def paragraph(self, words: str, rect: FRect, colour: Colour, size: float = 12, align: float = 0) -> None:
        pitch = size * 1.45
        for row, line in enumerate(self.wrapped(words.split(), rect.w, max(int(rect.h / pitch), 1), size)):
            at = rect.x + align * rect.w, rect.y + (row + 0.5) * pitch
            self.text(line, at, colour, size, align=align, width=rect.w)

    def _thickness(self, width: float) -> int:
        return max(round(width * self.scale), 1)

    def _in_pixels(self, points: ArrayLike) -> Floats:
        return np.minimum(np.maximum(np.multiply(points, self.scale), -_FARTHEST_PIXEL), _FARTHEST_PIXEL)


def camera(yaw: float, pitch: float) -> Floats:
    """From a scene whose third axis is up to the screen's right, its down, and towards the viewer."""
    level = np.array([[1.0, 0, 0], [0, 0, -1], [0, -1, 0]])
    return np.asarray(level @ about(0, pitch) @ about(2, yaw))


@lru_cache(64)
def ring(count: int, start: float = 0, end: float = 2 * math.pi) -> Floats:
    """Points on the unit circle, both ends included."""
    angles = np.linspace(start, end, count)
    return np.column_stack([np.cos(angles), np.sin(angles)])


@lru_cache(64)
def _font(face: str, pixels: int) -> pygame.font.Font:
    pygame.font.init()
    matplotlib = find_spec("matplotlib")  # It ships these fonts, and is slow to import.
    assert matplotlib is not None and matplotlib.origin is not None
    return pygame.font.Font(
        Path(matplotlib.origin).parent / "mpl-data/fonts/ttf" / _FACES[face], max(pixels, 1)
    )


def _printable(words: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in words[:400])


@lru_cache(512)
def _width(words: str, face: str, pixels: int) -> int:
    return _font(face, pixels).size(_printable(words))[0]


@lru_cache(512)
def _text(words: str, face: str, pixels: int, colour: Colour, width: float) -> pygame.Surface:
    font, shown = _font(face, pixels), _printable(words)
    while len(shown) > 1 and (needed := font.size(shown)[0]) > width:
        shown = shown[: max(min(int(len(shown) * width / needed), len(shown) - 2), 0)] + "…"
    return font.render(shown or " ", True, colour)


@lru_cache(32)
def _glow(radius: int, colour: Colour) -> pygame.Surface:
    sprite = pygame.Surface((2 * radius, 2 * radius), pygame.SRCALPHA)
    sprite.fill(colour)
    across = np.linspace(-1, 1, 2 * radius)
    pygame.surfarray.pixels_alpha(sprite)[:] = 170 * np.maximum(1 - np.hypot(across, across[:, None]), 0) ** 2
    return sprite


def _outline(marker: str) -> Floats:
    """The corners of one of the palette's markers, within ±1, with y down."""
    if marker in "PX":
        arm = np.array([(1, -0.36), (1, 0.36), (0.36, 0.36)])
        plus = np.concatenate([(arm[:, 0] + 1j * arm[:, 1]) * 1j**quarter for quarter in range(4)])
        corners = plus * (np.exp(0.25j * np.pi) if marker == "X" else 1)
    elif marker in "^>v<":
        corners = np.array([-0.95j, 0.95 + 0.8j, -0.95 + 0.8j]) * 1j ** "^>v<".index(marker)
    else:
        radii = {"o": [0.78] * 24, "s": [1.05] * 4, "D": [1.0] * 4, "*": [1.05, 0.48] * 5}[marker]
        first = np.pi / 4 if marker == "s" else -np.pi / 2
        corners = radii * np.exp(1j * (first + np.linspace(0, 2 * np.pi, len(radii), endpoint=False)))
    return np.column_stack([corners.real, corners.imag])


@lru_cache(512)
def _marker(style: Style, side: int, opacity: float) -> pygame.Surface:
    large, colour, outline = side * _OVERSAMPLING, rgb(style.colour), _outline(style.marker)
    sprite = pygame.Surface((large, large), pygame.SRCALPHA)
    sprite.fill((*colour, 0))
    pygame.draw.polygon(sprite, (*colour, round(255 * opacity)), ((outline + 1) * large / 2).tolist())
    if not style.filled:
        centre = outline.mean(axis=0)
        hole = centre + (outline - centre) * 0.55
        pygame.draw.polygon(sprite, (*colour, 0), ((hole + 1) * large / 2).tolist())
    return pygame.transform.smoothscale(sprite, (side, side))
