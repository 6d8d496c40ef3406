"""Leader election, and standing back from competing operators."""
