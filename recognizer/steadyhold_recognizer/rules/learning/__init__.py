"""Finding what makes a list short: the columns that matter, sloping borders, separate inputs and stray rows."""
