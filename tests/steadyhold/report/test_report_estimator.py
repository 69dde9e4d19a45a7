"""The report on a loop with an estimator and a target that moves."""

import steadyhold as sh


def test_it_has_the_estimate_the_changes_of_target_and_rules_on_all_that_is_seen(moving_heater, tmp_path):
    sections = ["holding", "estimator", "recognizer"]
    sh.Report(sh.simulate(moving_heater), runs=3, sections=sections).save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    for words in (
        "predicted 15 s ahead",
        "Rise time, change at 1000 s",
        "Visited in closed loop",
        "Largest error",
    ):
        assert words in page
