"""All that a proof's soundness rests on. It imports nothing of the search."""
