"""Plain, frozen values that the engine and the planners exchange. Nothing here does I/O."""
