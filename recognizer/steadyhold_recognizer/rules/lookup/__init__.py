"""Finding the first rule that matches a state, exactly, in a few nanoseconds."""
