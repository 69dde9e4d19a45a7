from steadyhold_scenarios.dissipation import dissipative


def test_dissipation_is_told_by_its_name_and_is_not_zero():
    parameters = {"mass": 1.0, "drag": 0.1, "Viscous_friction": (0.0, 2.0), "sink": 0.0, "coulomb": 3.0}
    assert dissipative(parameters) == ["coulomb", "Viscous_friction", "drag"]
