"""Run the `attitude` rules inside Basilisk, on its rigid body, thrusters and tank. It needs `pip install bsk`.

The starts, and the bounds of the noise and the disturbance, are the scenario's. Basilisk's body has no energy sink.
"""

import numpy as np
from Basilisk.architecture import messaging
from Basilisk.simulation import extForceTorque, fuelTank, spacecraft, thrusterDynamicEffector
from Basilisk.utilities import SimulationBaseClass, macros, simIncludeThruster

import steadyhold as sh

RUNS, TICK, THRUST, PROPELLANT = 10, 0.005, 1.0, 5.0  # s, N, kg

scenario = sh.scenario("attitude")
rules, hardware, region = sh.synthesize(scenario), scenario.spec.actuators, scenario.region
TORQUES = np.vstack([np.eye(3), -np.eye(3)])  # The direction of each thruster's.


def simulated(start, random):
    """The features at each decision, and the propellant burnt (kg)."""
    simulation = SimulationBaseClass.SimBaseClass()
    simulation.CreateNewProcess("craft").addTask(simulation.CreateNewTask("task", macros.sec2nano(TICK)))
    craft, push = spacecraft.Spacecraft(), extForceTorque.ExtForceTorque()
    craft.hub.mHub, craft.hub.IHubPntBc_B = 300.0, np.diag(scenario.parameters["inertia"]).tolist()
    craft.hub.sigma_BNInit = (start[:3] / (2 + np.sqrt(4 - start[:3] @ start[:3]))).tolist()
    craft.hub.omega_BN_BInit = start[3:].tolist()
    craft.addDynamicEffector(push)

    factory, thrusters = (
        simIncludeThruster.thrusterFactory(),
        thrusterDynamicEffector.ThrusterDynamicEffector(),
    )
    for torque in TORQUES:
        place = np.roll(torque, 1)
        where, direction = (hardware.arm * place).tolist(), np.cross(torque, place).tolist()
        factory.create(
            "Blank_Thruster",
            where,
            direction,
            MaxThrust=THRUST,
            steadyIsp=hardware.specific_impulse,
            MinOnTime=0.02,
        )
    factory.addToSpacecraft("thrusters", thrusters, craft)
    orders = messaging.THRArrayOnTimeCmdMsg()
    thrusters.cmdsInMsg.subscribeTo(orders)

    tank, shape = fuelTank.FuelTank(), fuelTank.FuelTankModelConstantVolume()
    shape.propMassInit, shape.radiusTankInit = PROPELLANT, 0.1
    tank.setTankModel(shape)
    tank.addThrusterSet(thrusters)
    craft.addStateEffector(tank)
    for model in (craft, push, thrusters, tank):
        simulation.AddModelToTask("task", model)
    simulation.InitializeSimulation()

    history = []
    for step in range(scenario.steps + 1):
        now = macros.sec2nano(step * scenario.dt)
        simulation.ConfigureStopTime(now)
        simulation.ExecuteSimulation()
        state = craft.scStateOutMsg.read()
        sigma = np.array(state.sigma_BN)
        history.append(np.append(4 * sigma / (1 + sigma @ sigma), state.omega_BN_B))
        measured = history[-1] + scenario.sensors.noise.uniform * random.uniform(-1, 1, 6)
        # An action is a mean torque, which a thruster gives by firing for a part of the step.
        shares = np.maximum(TORQUES @ scenario.actions[rules.decide(measured)], 0) / (THRUST * hardware.arm)
        orders.write(
            messaging.THRArrayOnTimeCmdMsgPayload(OnTimeRequest=(shares * scenario.dt).tolist()), now
        )
        push.extTorquePntB_B = (scenario.disturbance.uniform * random.uniform(-1, 1, 3))[:, None].tolist()
    return np.array(history), PROPELLANT - tank.fuelTankOutMsg.read().fuelMass


ours = [sh.simulate(scenario, rules, run=run) for run in range(RUNS)]
theirs = [simulated(run.features[0], np.random.default_rng(run.index)) for run in ours]
settled = round(region.settle / scenario.dt)
held = sum((np.abs(history[settled:]) <= region.half_width).all() for history, _ in theirs)
print(f"Basilisk:   held {held} of {RUNS}, {1000 * np.mean([burnt for _, burnt in theirs]):.2f} g a run")
held, burnt = (np.array([run.metrics[name] for run in ours]) for name in ("held", "propellant"))
print(f"Steadyhold: held {held.sum()} of {RUNS}, {1000 * burnt.mean():.2f} g a run")
