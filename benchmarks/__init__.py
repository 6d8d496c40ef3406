"""`make bench`: Trimtab, other operators and the floor, in turn, on a real control plane."""
