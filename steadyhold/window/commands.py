"""Each command once, with its key: the toolbar, the help and the keyboard all read this list."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pygame

from steadyhold.window.interventions import Slider
from steadyhold.window.saving import precedent_saver, run_saver
from steadyhold.window.session import Session


@dataclass(frozen=True)
class Command:
    cap: str
    """The key as it is printed."""
    keys: tuple[int, ...]
    label: str
    """On its button; empty for one that has none."""
    help: str
    do: Callable[[], object]
    lit: bool = False


def time_commands(session: Session) -> list[Command]:
    def speed(factor: float) -> Callable[[], None]:
        return partial(session.change_speed, factor)

    paused, faster = session.paused, (pygame.K_EQUALS, pygame.K_PLUS, pygame.K_KP_PLUS)
    back = Command(",", (pygame.K_COMMA, pygame.K_LEFT), "Back", "one step back", partial(session.step, -1))
    forward = (pygame.K_PERIOD,) if session.live else (pygame.K_PERIOD, pygame.K_RIGHT)
    return [
        Command("Space", (pygame.K_SPACE,), "Pause", "pause, or go on", session.toggle_pause, paused),
        *([] if session.live else [back]),
        Command(".", forward, "Step", "one step", session.step),
        Command("−", (pygame.K_MINUS, pygame.K_KP_MINUS), "Slower", "half the speed", speed(0.5)),
        Command("+", faster, "Faster", "twice the speed", speed(2)),
        Command("R", (pygame.K_r,), "Reset", "start the same run again", session.reset),
    ]


def live_commands(session: Session) -> list[Command]:
    if not (simulation := session.live):
        return []
    toggle, mode = session.manual.toggle, session.manual.mode
    return [
        Command("K", (pygame.K_k,), "Kick", "kick it out of its region", partial(session.kick, simulation)),
        Command(
            "C", (pygame.K_c,), "Control off", "control off, or on", partial(toggle, "off"), mode == "off"
        ),
        Command("F", (pygame.K_f,), "Fault…", "inject a fault", partial(session.choose_fault, simulation)),
        Command(
            "H", (pygame.K_h,), "By hand", "control by hand, or stop", partial(toggle, "hand"), mode == "hand"
        ),
    ]


def run_commands(session: Session) -> list[Command]:
    if not (simulation := session.live):
        return []

    def save_run() -> None:
        session.save(run_saver(simulation))

    def save_precedents() -> None:
        session.save(precedent_saver(simulation))

    scenario, controller, ghost = (
        partial(choose, simulation)
        for choose in (session.choose_scenario, session.choose_controller, session.choose_ghost)
    )
    return [
        Command("N", (pygame.K_n,), "New start", "start the seed's next run", partial(session.reset, 1)),
        Command("O", (pygame.K_o,), "Scenario…", "open another scenario", scenario),
        Command("L", (pygame.K_l,), "Controller…", "try another control law", controller),
        Command(
            "G", (pygame.K_g,), "Ghost…", "a second controller, same noise", ghost, bool(simulation.ghost)
        ),
        Command("S", (pygame.K_s,), "Save run", "save the run so far", save_run),
        Command("P", (pygame.K_p,), "Save precedents", "save what was done by hand", save_precedents),
    ]


def help_command(session: Session) -> Command:
    keys = (pygame.K_F1, pygame.K_SLASH, pygame.K_QUESTION)
    return Command("?", keys, "Help", "this help", session.toggle_help, session.showing_help)


def unlabelled_commands(session: Session) -> list[Command]:
    def nudge(slider: Slider, notches: int) -> None:
        if session.live:
            session.slide(session.live, slider, session.notch(slider) + notches)

    commands = [
        Command(str(digit), (pygame.K_0 + digit,), "", "", partial(nudge, slider, notches))
        for row, slider in enumerate(session.sliders)
        for digit, notches in ((2 * row + 1, -1), (2 * row + 2, 1))
    ]
    commands += [
        Command(letter, (ord(letter),), "", "", partial(session.choose_axis, place))
        for place, letter in enumerate("xyz"[: len(session.view.axes)])
    ]
    return [*commands, Command("Esc", (pygame.K_ESCAPE,), "", "", session.dismiss)]


def all_commands(session: Session) -> list[Command]:
    groups = time_commands, live_commands, run_commands, unlabelled_commands
    return [*(command for group in groups for command in group(session)), help_command(session)]
