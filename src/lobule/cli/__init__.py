"""The `lobule` command. Each subcommand is a thin layer over a Python function."""

import gc
import logging
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from lobule.errors import LobuleError

COMMANDS = (
    "demo",
    "diagnose",
    "audit",
    "view",
    "export",
    "embed",
    "train",
    "evaluate",
    "calibrate",
    "nuclei",
    "cafe",
)


class _LazyCommands(TyperGroup):
    """Imports only the command that is run: the module of its name holds a Typer `app`."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command = typer.main.get_command(import_module(f"lobule.cli.{cmd_name}").app)
        command.name = cmd_name
        return command


app = typer.Typer(
    cls=_LazyCommands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(record.getMessage(), err=True)


_NOTICES = _Notices()


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"lobule {version('lobule')}")
        raise typer.Exit


@app.callback()
def _lobule(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A second reader for H&E breast biopsies. For research; not a medical device."""
    logging.getLogger("lobule").setLevel(logging.INFO)
    logging.getLogger("lobule").addHandler(_NOTICES)


def main() -> None:
    # Imports make many objects that live to the end. Searching them for cycles, as they come and
    # again at the exit, is a good part of a short run.
    gc.set_threshold(20_000)
    try:
        app(prog_name="lobule")
    except (LobuleError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()
