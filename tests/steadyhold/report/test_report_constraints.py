"""Constraints in a report."""

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.report.campaign_plots import plot_margins
from steadyhold.report.recorded_runs import RecordedRuns
from steadyhold.report.run_plots import plot_phase


@pytest.fixture(scope="module")
def tailgating():
    run = sh.simulate("cruise", "none", start=[60.0, 25.0])
    gap, speed = run.features.T
    return run, (gap - 10 - 1.4 * speed) / np.hypot(2.0, 1.4 * 0.5)


def test_the_phase_portrait_hatches_just_what_is_forbidden(tailgating):
    run, margins = tailgating
    (area,) = (patch for patch in plot_phase(run).axes[0].patches if patch.get_gid() == "forbidden")
    assert 0 < (margins < 0).mean() < 1
    assert (area.get_path().contains_points(run.features) == (margins < 0)).all()


def test_the_margin_is_tabled_and_plotted(tailgating):
    run, margins = tailgating
    curve = plot_margins(RecordedRuns.of(run)).axes[0].lines[0].get_ydata()
    assert curve.min() == pytest.approx(margins.min(), rel=1e-3)
    data = sh.Report(run, runs=3, sections=["constraints"]).data
    (row,) = data["sections"]["constraints"]["tables"]["constraints"]["rows"]
    assert list(row.values())[:2] == ["gap >= 10 + 1.4 * speed", pytest.approx(margins.min(), rel=1e-3)]
    assert "it broke “gap >= 10 + 1.4 * speed”" in str(data)
