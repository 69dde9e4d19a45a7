"""Proving that a rule list holds its plant. docs/proof.md gives the argument."""
