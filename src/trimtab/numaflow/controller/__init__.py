"""NumaflowControllerRollout and NumaflowController, which install Numaflow in a namespace."""
