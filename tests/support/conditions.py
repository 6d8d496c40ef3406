"""Reads the conditions of any object's status, as plain JSON."""


def find(status, type):
    return next((each for each in status.get("conditions") or () if each.get("type") == type), None)


def holds(status, type):
    return (find(status, type) or {}).get("status") == "True"
