"""Worker groups. `groups` decides which replicas stay, and `replicas` creates the missing ones.

`drain` lets a worker finish its work before it goes: on a scale-down, in a rolling update (`rolling`), or
in an `evacuation`, when its node is going (`node_notices`). That makes `successors` first.
"""
