"""Typer commands whose flags are made from a function's options."""

from collections.abc import Callable
from inspect import Parameter, Signature, getdoc
from typing import Annotated, Any, get_origin

import typer

from labelproof._util.options import Option, options_of

Function = Callable[..., Any]


def add_command(app: typer.Typer, like: Function | None = None) -> Callable[[Function], Function]:
    """Add a command that has the options and the summary of `like`, or else its own."""

    def add(body: Function) -> Function:
        def run(**flags: Any) -> None:
            body(**{name: value for name, value in flags.items() if value is not None})

        flags = [_flag(*one) for one in options_of(like or body) if not one[1].python_only]
        run.__signature__ = Signature(flags)  # type: ignore[attr-defined]
        summary = (getdoc(like or body) or "").partition("\n\n")[0]
        app.command(body.__name__.rstrip("_"), help=summary)(run)
        return body

    return add


def _flag(parameter: Parameter, about: Option) -> Parameter:
    plain = (kind for kind in (bool, int, float) if parameter.annotation in (kind, kind | None))
    kind = about.type or next(plain, str)
    default = None if parameter.default == () else parameter.default
    if about.required and default is None:
        default = Parameter.empty
    metavar = "N" if kind is int else about.metavar
    shown: dict[str, Any] = {"metavar": metavar, "rich_help_panel": about.panel}
    if about.argument:
        info = typer.Argument(help=about.help, show_default=False, **shown)
    else:
        names = filter(None, [about.flag or parameter.name, about.off])
        spelt = "/".join(("--" if len(n) > 1 else "-") + n.replace("_", "-") for n in names)
        described = about.help + " Repeatable." * (get_origin(kind) is list)
        info = typer.Option(spelt, help=described, min=about.min, max=about.max, **shown)
    hint = Annotated[kind, info]  # type: ignore[valid-type]
    return Parameter(parameter.name, Parameter.KEYWORD_ONLY, default=default, annotation=hint)
