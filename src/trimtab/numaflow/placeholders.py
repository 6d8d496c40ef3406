"""The `{{.name}}` placeholders in specs, riders and controller definitions."""

import re
from collections.abc import Mapping
from typing import Any

_PLACEHOLDER = re.compile(r"\{\{\s*\.([\w-]+)\s*\}\}")


def fill(value: Any, values: Mapping[str, str]) -> Any:
    """A copy. Braces that name none of `values` stay, since they may be meant for some other program."""
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), value)
    if isinstance(value, dict):
        return {fill(name, values): fill(item, values) for name, item in value.items()}
    return [fill(item, values) for item in value] if isinstance(value, list) else value
