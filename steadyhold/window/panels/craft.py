"""The craft in three dimensions, with a plume at each thruster that fires."""

import math
from functools import partial

import numpy as np
from pygame import FRect

from steadyhold.window import models, theme
from steadyhold.window.canvas import Canvas, camera, ring
from steadyhold.window.interventions import commands
from steadyhold.window.models import Nozzle, Solid
from steadyhold.window.panels import gauges
from steadyhold.window.session import Session
from steadyhold.window.widgets import panel
from steadyhold_core.arrays import Floats
from steadyhold_sim.plants import pose

PLUME = (255, 244, 214)
_FLAME = (255, 150, 48)
_LIGHT = np.array([-0.5, -0.55, 0.67])
_HALF_WIDTH_SHOWN = math.radians(7)
_SLOWER_WHEEL = 400


def draw(canvas: Canvas, rect: FRect, session: Session) -> None:
    scenario = session.simulation.scenario
    scene = _SCENES.get(scenario.spec.plant.model)
    room = panel(canvas, rect, "CRAFT" if scene else "PLANT", scenario.spec.plant.model)
    bars = gauges.actuators(canvas, room, session)
    room.h -= bars + 6
    canvas.box(room, theme.WELL, radius=4)
    if scene is None:
        gauges.dials(canvas, room, session)
        return
    with canvas.clipped(room):
        canvas.layer("sky", room, None, partial(_stars, canvas, room))
        caption = scene(_Stage(canvas, room, session))
    canvas.text(caption, (room.centerx, room.bottom - 13), theme.DIM, align=0.5, width=room.w - 12)


class _Stage:
    def __init__(self, canvas: Canvas, room: FRect, session: Session) -> None:
        self.canvas, self.simulation, self.scenario = canvas, session.simulation, session.simulation.scenario
        self.centre, self.size = np.array([room.centerx, room.centery - 9]), min(room.w, room.h - 22) / 3.45
        self.camera = camera(-0.9, 0.3)
        recent, blend = self.simulation.recent, session.blend
        self.blend = blend
        earlier = max(len(recent.state) - 2, 0)
        self.state: Floats = recent.state[earlier] * (1 - blend) + recent.state[-1] * blend
        self.turn = float(recent.turn[earlier] * (1 - blend) + recent.turn[-1] * blend)

    def project(self, points: Floats) -> Floats:
        return np.asarray(self.centre + self.size * (points @ self.camera.T)[..., :2])

    def line(self, points: object, colour: theme.Colour, width: float = 1) -> None:
        self.canvas.line(self.project(np.array(points, float)), colour, width)

    def dashes(self, start: Floats, end: Floats, colour: theme.Colour) -> None:
        for dash in np.linspace(start, end, 20).reshape(10, 2, 3):
            self.line(dash, colour)

    def craft(self, solid: Solid, nozzles: list[Nozzle], attitude: Floats) -> None:
        """Paint from the back to the front: the far plumes, the faces turned to us, the near plumes."""
        rotation = self.camera @ attitude
        corners = solid.corners @ rotation.T
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        normals *= np.linalg.det(self.camera)  # The screen's axes are left-handed.
        facing = np.flatnonzero(normals[:, 2] > 0)
        order = facing[np.argsort(corners[facing, :, 2].mean(axis=1), kind="stable")]
        light = 0.34 + 0.66 * np.maximum(normals[order] @ _LIGHT, 0)
        plumes = [
            (rotation @ nozzle.place, rotation @ nozzle.exhaust, strength)
            for nozzle, strength in zip(nozzles, self._strengths(nozzles), strict=True)
            if strength > 0.05
        ]
        for place, exhaust, strength in plumes:
            if place[2] < 0:
                self._plume(place, exhaust, strength)
        self.canvas.polygons(
            (self.centre + self.size * corners[order, :, :2]).tolist(),
            (solid.colours[order] * light[:, None]).astype(int).tolist(),
        )
        for place, exhaust, strength in plumes:
            if place[2] >= 0:
                self._plume(place, exhaust, strength)

    def _strengths(self, nozzles: list[Nozzle]) -> list[float]:
        """From what the actuators really gave. A pulse fades during the next step, or it would be too brief."""
        full = np.abs(commands(self.scenario)).max(axis=0)
        shares = self.simulation.recent.applied[::-1][:2] / np.where(full > 0, full, 1.0)
        shares[1:] *= 0.5 * (1 - self.blend)
        return [min(float((shares[:, one.input] * one.sign).max(initial=0)), 1.0) ** 0.5 for one in nozzles]

    def _plume(self, place: Floats, exhaust: Floats, strength: float) -> None:
        root, along = self.centre + self.size * place[:2], self.size * 0.95 * strength * exhaust[:2]
        across = np.array([-along[1], along[0]]) / (np.linalg.norm(along) or 1) * self.size * 0.11 * strength
        self.canvas.glow(root + 0.3 * along, self.size * round(0.2 + 0.4 * strength, 1), _FLAME)
        outline = np.array(
            [(0, 0.25), (0.14, 0.85), (0.32, 1), (1, 0), (0.32, -1), (0.14, -0.85), (0, -0.25)]
        )
        flames = [(root + size * outline @ np.array([along, across])).tolist() for size in (1, 0.6)]
        self.canvas.polygons(flames, [_FLAME, PLUME])


def _spinner(stage: _Stage) -> str:
    attitude, up = pose.of_spinner(stage.scenario.parameters, stage.state, stage.turn), np.array([0, 0, 1.0])
    stage.line(np.column_stack([1.45 * ring(49), np.zeros(49)]), theme.LINE)
    stage.dashes(-1.7 * up, 1.75 * up, theme.GOOD)
    stage.line([-1.62 * attitude[:, 2], 1.62 * attitude[:, 2]], theme.TEXT)
    stage.craft(*models.spinner(), attitude)
    tilt = math.degrees(pose.lean(attitude))
    return f"{'Flat spin: long' if tilt > 75 else 'Long'} axis {tilt:.0f}° from the momentum"


def _attitude(stage: _Stage) -> str:
    attitude = pose.of_quaternion(stage.state[:4])
    target = pose.of_attitude_features(stage.scenario.region.target)
    for axis in range(3):
        stage.dashes(np.zeros(3), 1.75 * target[:, axis], theme.GOOD)
        stage.line([np.zeros(3), 1.75 * attitude[:, axis]], theme.TEXT)
    stage.craft(*models.satellite(), attitude)
    return f"{math.degrees(pose.angle_between(target, attitude)):.1f}° from the target attitude"


def _pointing(stage: _Stage) -> str:
    region, stage.camera = stage.scenario.region, camera(-1.2, 0.2)
    stage.centre[1] += 0.15 * stage.size
    gain = max(_HALF_WIDTH_SHOWN / region.half_width[0], 1.0)
    shown = (stage.state[0] - region.target[0]) * gain
    at_the_stop = gain > 1 and abs(shown) > math.pi / 2
    attitude = pose.about(0, math.copysign(math.pi / 2, shown) if at_the_stop else shown)
    for side in (-1, 1):
        stage.dashes(np.zeros(3), 1.8 * pose.about(0, side * region.half_width[0] * gain)[:, 2], theme.GOOD)
    star = stage.project(np.array([0, 0, 1.72]))
    stage.canvas.glow(star, 14, theme.WHITE)
    stage.canvas.circle(star, 2.5, theme.WHITE)
    stage.line([np.zeros(3), 1.62 * attitude[:, 2]], theme.TEXT)
    spun = pose.about(1, math.pi / 2) @ pose.about(2, stage.turn / _SLOWER_WHEEL)
    body, nozzles = models.telescope()
    stage.craft(body, nozzles, attitude)
    stage.craft(models.wheel().moved(spun, (0.46, 0, -0.66)), [], attitude)
    return "Far off its star" if at_the_stop else f"Angle from its star, drawn {gain:,.0f} times larger"


_SCENES = {"spinner": _spinner, "attitude": _attitude, "pointing": _pointing}


def _stars(canvas: Canvas, room: FRect) -> None:
    for x, y, brightness in np.random.default_rng(4).uniform((0.02, 0.02, 0.15), (0.98, 0.88, 0.7), (45, 3)):
        star = FRect(room.x + x * room.w, room.y + y * room.h, 1.3, 1.3)
        canvas.box(star, theme.mix(theme.WELL, theme.DIM, brightness))
