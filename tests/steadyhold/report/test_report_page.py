"""The page, its plots and its files."""

import base64
import csv
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steadyhold as sh
from steadyhold.report.drawing import thinned

MARKUP = '<img src="x.png">&amp;'
MATHS = r"$\bad{$" + "\x07"
FORMULA = "=1+1"


def pictures(page):
    return [base64.b64decode(data) for data in re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)]


@pytest.fixture(scope="module")
def written(tmp_path_factory, spinner, spinner_recognizer):
    """A whole report on a scenario with awkward names."""
    folder = tmp_path_factory.mktemp("report")
    names = {
        "features.names": [MARKUP, MATHS, FORMULA],
        "features.units": ["$", "$^$", "角/s"],
        "switching": {},
    }
    scenario = spinner.with_overrides(names | {"title": MARKUP, "actuators.names": ["@x", "_y", "$z$"]})
    known = spinner_recognizer.precedents.states[:1000]
    recognizer = sh.Recognizer().fit(
        known, spinner_recognizer.predict(known), feature_names=scenario.feature_names
    )
    outs = [folder / f"report.{kind}" for kind in ("html", "json", "csv")]
    options = {
        "controller": recognizer,
        "runs": 10,
        "compare": ["none"],
        "sweeps": {"plant.sink": ["x1", "x8"]},
    }
    sh.write_report(scenario, outs, plots=folder, plot_format="svg", **options)
    return folder


def test_names_stay_text(written):
    page = (written / "report.html").read_text("utf-8")
    assert MARKUP not in page and "&lt;img src=" in page
    drawn = {text for picture in pictures(page) for text in ElementTree.fromstring(picture).itertext()}
    assert {MARKUP, r"$\bad{$ ", "($^$)", "$z$"} <= drawn
    with (written / "report.csv").open(encoding="utf-8", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert f"'{FORMULA} APE" in cells and not any(cell.startswith(("=", "@")) for cell in cells)


def test_the_page_leads_with_the_verdict_and_the_rules_and_folds_long_tables(written):
    page = (written / "report.html").read_text("utf-8")
    first = re.search('<section id="verdict">.*?</section>', page, re.S)[0]
    titles = re.findall("<h3>(.*?)</h3>", first)
    assert [title for title in titles if title != "The signals"] == [
        "Requirements",
        "The rules",
        "What happened",
    ]
    assert page.count("<h3>The rules</h3>") == 1
    unfolded = re.sub("<details>.*?</details>", "", page.replace(first, ""), flags=re.S)
    assert (
        "Paired differences:" in page and "Paired differences:" not in unfolded and "[region]" not in unfolded
    )


def test_the_files_hold_the_same_figures(written):
    sections = json.loads((written / "report.json").read_text("utf-8"))["sections"]
    in_json = [
        value
        for section in sections.values()
        for table in section["tables"].values()
        for row in table["rows"]
        for value in list(row.values())[1:]
    ]
    with (written / "report.csv").open(encoding="utf-8", newline="") as file:
        in_csv = [row["value"] for row in csv.DictReader(file)]
    numbers = [(one, float(other)) for one, other in zip(in_json, in_csv, strict=True) if type(one) is float]
    assert len(numbers) > 100 and all(one == other for one, other in numbers)
    page, cost = (written / "report.html").read_text("utf-8"), sections["cost"]["tables"]["cost"]["rows"][0]
    assert f">{cost['Run 0']:.4g}<" in page
    assert sorted(pictures(page)) == sorted(path.read_bytes() for path in written.glob("*.svg"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_every_picture_and_asks_for_nothing(written, tmp_path):
    page = (written / "report.html").read_text("utf-8")
    # Without its policy, the page would really send any request that it holds; the probe lists them all.
    probe = """<script>onload = () => document.title = JSON.stringify([
        [...document.images].map(image => image.naturalWidth), performance.getEntriesByType("resource").length,
        document.documentElement.scrollWidth <= innerWidth])</script>"""
    probed = tmp_path / "probed.html"
    probed.write_text(re.sub("<meta http-equiv[^>]*>", probe, page), "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run(
        ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", probed.as_uri()],
        capture_output=True,
        timeout=120,
        encoding="utf-8",
    ).stdout
    widths, requests, fits = json.loads(re.search("<title>(.*)</title>", shown)[1])
    assert len(widths) >= 10 and min(widths) > 0 and requests == 0 and fits
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "url(" not in page and "<script" not in page


def test_a_run_100_times_longer_stays_small(spinner, spinner_recognizer):
    long = spinner.with_overrides({"duration": 100 * spinner.duration})
    with_time = ["holding", "cost", "robustness"]  # The others draw nothing against time.
    report = sh.Report(long, controller=spinner_recognizer, runs=2, sections=with_time, sweeps={})
    assert len(report.html.encode()) < 3e6


def test_thinning_keeps_a_peak_of_one_step(spinner, spinner_recognizer):
    run = sh.simulate(spinner.with_overrides({"duration": 30_000.0}), spinner_recognizer)
    features = run.features.copy()
    features[[77_777, 77_778], 0] = 0.5, -0.4
    for plot, part in ((sh.plot_history, 1), (sh.plot_phase, 0)):
        lines = plot(replace(run, features=features)).axes[0].lines
        drawn = np.concatenate([np.atleast_1d(line.get_data()[part]) for line in lines])
        assert (drawn.max(), drawn.min()) == (0.5, -0.4) and len(drawn) < 4000


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.floats(-9, 9) | st.just(np.nan), min_size=1, max_size=200), st.integers(1, 30))
def test_thinning_keeps_the_extremes_and_the_ends(values, bins):
    values = np.array([*values, 0.0])
    steps = thinned(values, bins)
    assert (steps[0], steps[-1]) == (0, len(values) - 1) and len(steps) <= 2 * bins + 2
    assert (np.nanmin(values[steps]), np.nanmax(values[steps])) == (np.nanmin(values), np.nanmax(values))


def test_a_plant_of_one_feature_that_numba_cannot_compile(command):
    Path("tank.py").write_text(
        "from fractions import Fraction\ndef derivative(x, u, p): return (float(Fraction(p.gain)) * u[0],)"
    )
    Path("tank.toml").write_text(
        'dt = 0.5\nduration = 10.0\n[plant]\nmodel = "tank.py"\ngain = 1.0\n[actions]\nfill = 1.0\ndrain = -1.0\n'
        "[region]\ntarget = [0.0]\nhalf_width = 1.0\nstart = 2.0\nsettle = 3.0\n"
    )
    sh.Recognizer().fit([[-1.0], [1.0]], ["fill", "drain"]).save("tank.json")
    outcome = command(
        "report", "tank.toml", "--controller", "tank.json", "--compare", "none", "--runs", 4, "--json"
    )
    assert outcome.code == 0 and len(pictures(Path("tank-report.html").read_text("utf-8"))) == 10
    assert "plain Python" in outcome.err
    assert outcome.json["sections"]["recognizer"]["tables"]["rules"]["rows"][0]["If"].startswith("x0 ")
    # At 1 unit a second, a start is held if it is within 3 s of the region's edge: 4 of the map's ±8.6.
    (starts,) = outcome.json["sections"]["robustness"]["tables"]["starts"]["rows"]
    assert starts["Held"] / 105 == pytest.approx(4 / (3 * 2 / 0.7), abs=0.02)


def test_plots_serve_a_notebook(spinner, spinner_recognizer, tmp_path):
    assert "<svg" in sh.plot_inputs(sh.simulate(spinner, spinner_recognizer))._repr_svg_()
    report = sh.Report(spinner, runs=2, sections=[])
    assert report.plot("largest-error").axes[0].get_xlabel() == "time (s)"
    report.save_plots(tmp_path)
    assert (tmp_path / "largest-error.png").read_bytes().startswith(b"\x89PNG")
    assert report._repr_html_().startswith("<iframe srcdoc=")
