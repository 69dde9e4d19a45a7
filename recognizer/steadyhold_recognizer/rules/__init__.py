"""The decision list: its model, fitting and lookup."""
