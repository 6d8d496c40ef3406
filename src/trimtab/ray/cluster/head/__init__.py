"""The head pod. `one_head` keeps exactly one, and `lineage` names the next.

A lost head is fenced in `fault_tolerance.fence`.
"""
