"""Plants, sensors, actuators, faults, the loop and its metrics. Knows no recognizer."""
