"""Reading what users wrote, with errors that name the field."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from trimtab.model import quantity
from trimtab.model.text import some

T = TypeVar("T")

DNS_1035_LABEL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
DNS_1123_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)
LABEL_KEY = re.compile(r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?(?=.)" + LABEL_VALUE.pattern, re.ASCII)


class Problem(NamedTuple):
    field: str
    complaint: str

    def __str__(self) -> str:
        return f"{self.field}: {self.complaint}"

    def moved_to(self, path: str) -> "Problem":
        """The same problem, for a spec that stands at `path` inside another."""
        inside = self.field.partition(".")[0] == "spec"
        return self._replace(field=path + self.field.removeprefix("spec")) if inside else self


MAX_DEPTH = 64
TOO_DEEP = Problem("spec", f"is nested more than {MAX_DEPTH} deep")


class InvalidSpec(Exception):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(some([str(problem) for problem in problems], separator="; "))
        self.problems = problems


def convert(value: object, type: type[T], path: str) -> T:
    try:
        return msgspec.convert(value, type)
    except msgspec.ValidationError as error:
        complaint, _, where = str(error).partition(" - at `$")
        field = path + where.removesuffix("`")
        raise InvalidSpec([Problem(field, complaint[0].lower() + complaint[1:])]) from None


def without_nulls(value: Any, depth: int = 0) -> Any:
    """Drops null fields. `env:` with nothing after it arrives as null, and means the same as no `env`."""
    if depth > MAX_DEPTH:
        raise InvalidSpec([TOO_DEEP])
    if isinstance(value, dict):
        return {name: without_nulls(item, depth + 1) for name, item in value.items() if item is not None}
    return [without_nulls(item, depth + 1) for item in value] if isinstance(value, list) else value


def check_quantities(quantities: Mapping[str, quantity.Quantity], path: str) -> Iterator[Problem]:
    for name, amount in quantities.items():
        try:
            if quantity.parse(amount) < 0:
                yield Problem(f"{path}.{name}", "must not be negative")
        except ValueError:
            yield Problem(f"{path}.{name}", f"{amount!r} is not a quantity such as 2, 500m or 4Gi")


def check_labels(labels: Mapping[str, str], path: str) -> Iterator[Problem]:
    for key, value in labels.items():
        if not LABEL_KEY.fullmatch(key):
            yield Problem(path, f"{key!r} is not a valid label key")
        elif not LABEL_VALUE.fullmatch(value):
            yield Problem(f"{path}.{key}", f"{value!r} is not a valid label value")
