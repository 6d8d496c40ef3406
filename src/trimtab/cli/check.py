"""`trimtab check`: manifests, checked by the operator's own rules with no cluster."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from trimtab.check import reading
from trimtab.check.review import Review, Reviewer
from trimtab.cli.common import print_documents
from trimtab.client.catalogue import EVERY_KIND
from trimtab.model import Problem, clean
from trimtab.ray.settings import Settings


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE…", help="YAML or JSON. - is standard input.")],
    render: Annotated[bool, typer.Option(help="Print the objects that the operator would make.")] = False,
    strict: Annotated[bool, typer.Option(help="Fail on warnings too.")] = False,
) -> None:
    """Check manifests without a cluster. Exits with 1 if any has an error."""
    reviewer = Reviewer([entry.crd() for entry in EVERY_KIND], Settings().switched_by(os.environ))
    reviews: list[Review] = []
    for name in files:
        try:
            manifests = reading.read(_contents(name))
        except (OSError, ValueError) as error:
            message = (error.strerror if isinstance(error, OSError) else None) or str(error)
            typer.echo(clean(f"{name}: error: {message}"), err=render)
            reviews.append(Review(is_ours=False, errors=[Problem("", message)]))
            continue
        if not manifests:  # A failed export or a failed command in a pipe can leave an empty file.
            typer.echo(clean(f"{name}: warning: has no objects"), err=render)
            reviews.append(Review(is_ours=False, warnings=[Problem("", "has no objects")]))
        for manifest in manifests:
            reviews.append(review := reviewer.review(manifest))
            found = [("error", each) for each in review.errors]
            found += [("warning", each) for each in review.warnings]
            for severity, (field, message) in sorted(found, key=lambda each: manifest.line_of(each[1].field)):
                what = f"{field}: {message}" if field else message
                typer.echo(clean(f"{name}:{manifest.line_of(field)}: {severity}: {what}"), err=render)
    if render:
        print_documents(each for review in reviews for each in review.objects)
    errors, warnings = sum(len(each.errors) for each in reviews), sum(len(each.warnings) for each in reviews)
    checked = sum(each.is_ours for each in reviews)
    typer.echo(f"Checked: {checked}. Errors: {errors}. Warnings: {warnings}.", err=True)
    if errors or (strict and warnings):
        raise typer.Exit(1)


def _contents(name: str) -> bytes:
    if name == "-":
        return sys.stdin.buffer.read(reading.MAX_BYTES + 1)
    with Path(name).open("rb") as file:
        return file.read(reading.MAX_BYTES + 1)
