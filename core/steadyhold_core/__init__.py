"""What every package needs: errors, files, progress, threads, and compiling."""

PACKAGES = (
    "steadyhold",
    "steadyhold_controllers",
    "steadyhold_core",
    "steadyhold_recognizer",
    "steadyhold_scenarios",
    "steadyhold_sim",
)
