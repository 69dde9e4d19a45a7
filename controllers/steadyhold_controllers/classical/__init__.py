"""The classical laws, which are the rules' rivals."""
