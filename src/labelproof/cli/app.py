"""The `labelproof` program: how errors and warnings reach the user."""

import codecs
import io
import sys
import warnings
from functools import cache, partial
from typing import Annotated, NoReturn

import typer

from labelproof import __version__
from labelproof._util.errors import InputError, InputWarning, lacks_torch, out_of_memory
from labelproof._util.options import from_shell
from labelproof.cli.commands import app

INTERRUPTED = 130  # the status that Typer gives Ctrl-C

NO_TORCH = (
    "This needs PyTorch, which is not installed. Run: pip install torch "
    "(without a GPU, the CPU build on pytorch.org is far smaller)."
)
_PLAIN = str.maketrans({"−": "-", "≥": ">=", "≤": "<=", "→": "->"})


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"labelproof {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Train classifiers on labels that are partly wrong, and learn what to trust them with."""


def main(args: list[str] | None = None) -> None:
    """Run a command. Exit 2 for the user's input, 1 for the machine's faults, 130 for Ctrl-C."""
    _print_in_any_encoding()
    with warnings.catch_warnings(action="always", category=InputWarning), from_shell():
        show = warnings.showwarning

        def show_note(message: Warning | str, category: type[Warning], *where: object) -> None:
            if issubclass(category, InputWarning):
                print_once(f"Note: {message}")
            else:
                show(message, category, *where)  # type: ignore[arg-type]

        print_once = cache(partial(typer.echo, err=True))
        warnings.showwarning = show_note  # type: ignore[assignment]
        try:
            app(args, prog_name="labelproof")
        except SystemExit as stop:
            if stop.code == INTERRUPTED:
                typer.echo("Stopped. Earlier results are unchanged.", err=True)
            raise
        except InputError as error:
            _fail(str(error), 2)
        except OSError as error:
            _fail(
                f"{error}. Earlier results are unchanged. Fix that, and run the command again.", 1
            )
        except ModuleNotFoundError as error:
            if not lacks_torch(error):
                raise
            _fail(NO_TORCH, 1)
        except (MemoryError, RuntimeError) as error:
            if not out_of_memory(error):
                raise
            _fail(_memory_advice(error), 1)


def _memory_advice(error: Exception) -> str:
    if isinstance(error, MemoryError) or "CPUAllocator" in str(error):
        return "Out of memory. Earlier results are unchanged. Try fewer rows or columns."
    return (
        "The GPU ran out of memory. Earlier results are unchanged. Stop other programs that use "
        "it, try a smaller net or fewer rows, or pass --device cpu."
    )


def _print_in_any_encoding() -> None:
    """On Windows, output to a file or a pipe is in a code page that lacks most characters."""

    def spell_out(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        text = error.object[error.start : error.end].translate(_PLAIN)
        return text.encode("ascii", "backslashreplace").decode(), error.end

    codecs.register_error("labelproof", spell_out)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper) and not stream.encoding.lower().startswith("utf"):
            stream.reconfigure(errors="labelproof")


def _fail(message: str, status: int) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(status)
