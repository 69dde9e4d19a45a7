"""How well runs went: tallied in the loop, or worked out from a record."""
