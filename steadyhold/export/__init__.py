"""A controller as C: in doubles, floats or fixed point, with a header and a self-test."""
