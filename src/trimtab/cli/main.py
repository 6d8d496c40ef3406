"""The entry point."""

import sys
from typing import Any

import typer
from typer.core import TyperGroup

from trimtab.cli import check, explain, goflags, handback, manifests, run, sandbox, status


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:
            # Typer passes on the prefix that its validator puts before every complaint.
            error.message = error.message.removeprefix("Value error, ")
            raise


app = typer.Typer(
    cls=_Commands,
    help="A Kubernetes operator for Ray and Numaflow that heals what it can and says why when it cannot.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich's tables cut long flag names short.
    pretty_exceptions_enable=False,
)
app.command("run")(run.command)
app.command("crds")(manifests.crds_command)
app.command("manifests")(manifests.command)
app.command("check")(check.command)
app.command("handback")(handback.command)
app.command("explain")(explain.command)
app.command("status")(status.command)
app.add_typer(sandbox.app, name="sandbox")


def main() -> None:
    arguments = sys.argv[1:]
    app(goflags.normalise(arguments) if arguments[:1] == ["run"] else arguments, prog_name="trimtab")
