import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import steadyhold as sh
from steadyhold import report
from steadyhold.window import theme


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def test_a_screenshot_needs_no_display_and_leaves_stderr_clean(command, spinner, spinner_recognizer):
    sh.simulate(spinner, spinner_recognizer).save("a.run")
    assert command("view", "a.run", "--screenshot", "held.png", "--size", "1024x640").code == 0
    arguments = [sys.executable, "-m", "steadyhold", "view", "a.run", "--screenshot", "lost.png", "--at", "0"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("Wrote lost.png, at 0 s.\n", "")
    for name, size, colour in ("held", (640, 1024), theme.GOOD), ("lost", (800, 1280), theme.WARNING):
        picture = np.array(Image.open(f"{name}.png").convert("RGB"))
        assert picture.shape[:2] == size and (picture[:50, -180:] == colour).all(axis=2).sum() > 200


@pytest.mark.parametrize("words", ["replay a.run --video a.mp4", "report a.run --section cost --out a.html"])
def test_videos_and_reports_need_no_display_and_leave_only_progress_on_stderr(command, words):
    command("run", "spinner", "--controller", "none", "--set", "duration=2", "--out", "a.run")
    done = subprocess.run(
        [sys.executable, "-m", "steadyhold", *words.split()], capture_output=True, text=True
    )
    assert Path(words.split()[-1]).stat().st_size
    assert [line for line in done.stderr.splitlines() if not line.endswith((" ...", "%"))] == []


def test_videos_have_a_frame_a_step(command):
    command("run", "spinner", "--controller", "none", "--set", "duration=2", "--out", "a.run")
    assert "Wrote a.gif" in command("replay", "a.run", "--video", "a.gif").out
    assert "Wrote a.mp4" in command("replay", "a.run", "--video", "a.mp4").out
    assert Image.open("a.gif").n_frames == imageio_ffmpeg.count_frames_and_secs("a.mp4")[0] == 9
    assert command("replay", "a.run", "--video", "a.avi").code == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no display"),
        ("spiner", "Did you mean 'spinner'"),
        ("--screenshot a.jpg", ".png"),
        ("--screenshot a.png --at -1", "outside the run"),
        ("--screenshot a.png --at nan", "outside the run"),
        ("--screenshot a.png --size 10x10", "1024x640"),
        ("--screenshot a.png --controller avoo", "Did you mean 'avo'"),
    ],
)
def test_bad_input_gets_a_clear_error(command, arguments, message):
    outcome = command("view", *arguments.split())
    assert outcome.code == 2 and message in outcome.err and not list(Path().iterdir())


def test_with_no_display_the_bare_command_reports_and_replaces_only_a_report(
    command, monkeypatch, spinner_recognizer
):
    monkeypatch.setattr(report, "write_report", partial(report.write_report, sections=[]))
    Path("steadyhold-report.html").write_text("my notes")
    for _ in range(2):
        outcome = command()
        assert outcome.code == 0 and "no display" in outcome.err and "steadyhold-report-2.html" in outcome.out
    assert Path("steadyhold-report.html").read_text() == "my notes" and len(list(Path().iterdir())) == 2


def test_version(command):
    assert command("--version").out.startswith("steadyhold 0.")


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
def test_a_real_window_is_resized_kicked_saved_and_closed(command, spinner_recognizer):
    server = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp"]
    with subprocess.Popen(server, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as xvfb:
        environment = os.environ | {"DISPLAY": f":{xvfb.stdout.readline().strip()}", "SDL_VIDEODRIVER": "x11"}
        window = subprocess.Popen([sys.executable, "-m", "steadyhold"], env=environment)

        def xdotool(words):
            done = subprocess.run(
                ["xdotool", *words.split()], env=environment, capture_output=True, timeout=120
            )
            return done.stdout.decode().strip()

        def has_kick(path):
            return "kick" in {event.kind for event in sh.load_run(path).scenario.spec.events}

        try:
            deadline = time.monotonic() + 90
            # A click that comes before the run is lost, so the first save may have no kick.
            while not (kicked := [path for path in Path().glob("spinner-*.run") if has_kick(path)]):
                assert time.monotonic() < deadline and window.poll() is None
                # The click is where Kick lies once the window has this size.
                if found := xdotool(f"search --onlyvisible --pid {window.pid}"):
                    xdotool(f"windowsize {found} 1024 640 windowfocus {found} sleep 0.3")
                    xdotool(f"mousemove --window {found} 835 558 click 1 sleep 0.2 key period s")
                time.sleep(0.3)
            xdotool("key ctrl+q")
            assert window.wait(60) == 0
        finally:
            window.kill()
            xvfb.terminate()
    assert "bit for bit" in command("replay", kicked[0], "--check").out
