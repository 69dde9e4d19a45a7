"""Write a log of the thermostat at work to log.csv in the current folder, and learn rules from that alone."""

from pathlib import Path

import steadyhold as sh

HERE = Path(__file__).parent
reactor = sh.scenario(HERE / "reactor.toml")

# Your own log takes the place of this one. Many start-ups teach more than one long, calm shift.
start_up = reactor.with_overrides({"duration": 60.0})
runs = [sh.simulate(start_up, HERE / "thermostat.py", seed=1, run=index) for index in range(40)]
rows = [
    (time, *measured, action)
    for run in runs
    for time, measured, action in zip(run.time[:-1], run.measured, run.action, strict=True)
]
log = Path("log.csv").absolute()
sh.write_table(log, ["time", *reactor.feature_names, "action"], rows)

logged = reactor.with_overrides({"synthesis.table": str(log)})
recognizer = sh.synthesize(logged)
tried = sh.campaign(logged, recognizer, runs=300)

print(f"{len(recognizer.rules)} rules from {len(rows)} logged rows")
print(f"Held {tried.metrics['held'].sum()} of {tried.runs}, mean cost {tried.metrics['cost'].mean():.1f}")
