"""Pictures of the window with no display: one frame, or a whole run."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryFile

import numpy as np
import pygame

from steadyhold.runs.run import Run
from steadyhold.window.canvas import LAYOUT_SIZE
from steadyhold.window.screen import Screen
from steadyhold.window.session import Session
from steadyhold.window.simulation import Recording, Simulation
from steadyhold_core.errors import InputError
from steadyhold_core.files import replacing
from steadyhold_core.progress import task

_GIF_RATE, _GIF_FRAMES = 12.5, 200
_MP4_RATE, _MP4_FRAMES = 30, 900

Size = tuple[int, int]


def screenshot(simulation: Simulation, path: Path, size: Size = LAYOUT_SIZE, proved: bool = False) -> None:
    session, surface = Session(simulation), pygame.Surface(size)
    session.between_steps = False
    if proved:
        session.prover.wait_for(simulation)
    Screen(session).draw(surface)
    with replacing(path) as scratch, scratch.open("wb") as file:
        pygame.image.save(surface, file, "png")


def write_video(run: Run, path: Path) -> None:
    """The whole run, a step a frame or, if it is long, faster."""
    writers = {".gif": _write_gif, ".mp4": _write_mp4}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path}: a video is a .gif or an .mp4 file. Give a name with one of those endings.")
    with replacing(path) as scratch, task("Drawing the video") as report:
        writers[path.suffix.lower()](run, scratch, report)


def _frames(run: Run, most: int, rate: float, report: Callable[[float], None]) -> Iterator[bytes]:
    recording, surface = Recording(run), pygame.Surface(LAYOUT_SIZE)
    screen, stride = Screen(Session(recording)), max(-(-run.steps // most), 1)
    screen.session.between_steps, screen.session.speed = False, stride * run.scenario.dt * rate
    for step in np.append(np.arange(0, run.steps, stride), run.steps).tolist():
        recording.seek(step)
        screen.draw(surface)
        yield pygame.image.tobytes(surface, "RGB")
        report(step / max(run.steps, 1))


def _write_gif(run: Run, path: Path, report: Callable[[float], None]) -> None:
    from PIL import Image

    # One palette for all frames, so that only what changes is stored and nothing flickers.
    samples = list(_frames(run, 5, _GIF_RATE, lambda _share: None))
    montage = Image.frombytes("RGB", (LAYOUT_SIZE[0], LAYOUT_SIZE[1] * len(samples)), b"".join(samples))
    palette = montage.quantize(255, Image.Quantize.FASTOCTREE)
    images = (
        Image.frombytes("RGB", LAYOUT_SIZE, frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in _frames(run, _GIF_FRAMES, _GIF_RATE, report)
    )
    next(images).save(path, save_all=True, append_images=images, duration=1000 / _GIF_RATE, loop=0)


def _write_mp4(run: Run, path: Path, report: Callable[[float], None]) -> None:
    try:
        from imageio_ffmpeg import get_ffmpeg_exe
    except ImportError as error:
        raise InputError(
            "An .mp4 needs ffmpeg: install Steadyhold's `video` extra, or write a .gif."
        ) from error
    # Not the library's `write_frames`, which takes no notice when ffmpeg fails to finish the file.
    reading = "-f rawvideo -pix_fmt rgb24 -s {}x{} -r {} -i -".format(*LAYOUT_SIZE, _MP4_RATE)
    writing = "-vcodec libx264 -pix_fmt yuv420p -crf 15 -v error"
    with TemporaryFile() as log:
        command = [get_ffmpeg_exe(), *reading.split(), *writing.split(), path]
        with suppress(BrokenPipeError), Popen(command, stdin=PIPE, stderr=log) as ffmpeg:
            assert ffmpeg.stdin is not None
            ffmpeg.stdin.writelines(_frames(run, _MP4_FRAMES, _MP4_RATE, report))
        log.seek(0)
        errors = log.read().decode(errors="replace").splitlines()
    if ffmpeg.returncode or errors:  # On a full disk, some versions say so and exit 0.
        raise OSError(f"ffmpeg failed: {errors[0] if errors else f'exit code {ffmpeg.returncode}'}")
