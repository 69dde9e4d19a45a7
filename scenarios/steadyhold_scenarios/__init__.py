"""The scenario schema, its loader and the shipped scenarios. Wires plants to controllers."""
