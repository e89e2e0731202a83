"""Options that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from cbir_core.datasets import LABEL_SOURCES, NAMED_GROUND_TRUTHS
from cbir_core.descriptors import DESCRIPTORS, Parameter
from cbir_core.errors import SettingError
from cbir_core.evaluation import format_measure_names, parse_measure
from cbir_core.matching import DISTANCES, MATCHINGS
from cbir_core.methods import (
    DEFAULT_DESCRIPTOR,
    DEFAULT_MATCHING,
    EFFORT,
    PRESETS,
    RERANKERS,
    SEARCH,
    list_parameters,
    list_setting_spellings,
)
from cbir_core.runtime import check_positive_integer, get_choice, normalize_key

from .inputs import load_plugins

type Decorator = Callable[[Any], Any]

COLLECTION_HELP = "A directory, a zip or tar archive, wang or sample."


def format_choices(names: Iterable[str], default: str = "") -> str:
    return ", ".join(names) + (f" (default: {default})." if default else ".")


def stack_decorators(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def validate_count(context: click.Context, option: click.Parameter, value: int) -> int:
    check_positive_integer(str(option.name), value)
    return value


class MeasureOption(click.Option):
    """Unlike click.Choice, it reads the registry when the command runs."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return "--measure NAME", f"{self.help} Repeatable. One of {format_measure_names()}."


def _parse_measure_names(context: click.Context, option: click.Parameter, names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(parse_measure(name).name for name in names))


def measure_option(help_text: str) -> Decorator:
    return click.option(
        "--measure",
        "measures",
        cls=MeasureOption,
        multiple=True,
        default=["precision"],
        callback=_parse_measure_names,
        help=help_text,
    )


k_option = click.option("-k", default=10, metavar="N", callback=validate_count, help="How many results.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", is_flag=True, help="Run even if it will take over ten minutes.")
labels_option = click.option(
    "--labels",
    default="auto",
    metavar="NAME|FILE",
    help="Where labels come from: " + format_choices([*LABEL_SOURCES, "or the path of a table"]),
)
plugin_option = click.option(
    "--plugin",
    multiple=True,
    metavar="FILE",
    help="A Python file that registers descriptors, distances or measures.",
)
vectors_option = click.option(
    "--vectors", metavar="FILE", help="Precomputed vectors (.csv or .npy) as the descriptor."
)
run_option = click.option(
    "--run",
    "run_files",
    multiple=True,
    metavar="FILE",
    help="Another system's TREC run, to score as a method. Repeatable.",
)
count_query_option = click.option(
    "--count-query", is_flag=True, help="Count the query as its own first result."
)
export_option = click.option(
    "--export",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="By its suffix: .csv, .json, .tex, .md or .html; .pdf, .svg or .png for figures, "
    "one file each if the name has {figure}. Repeatable.",
)

input_options = stack_decorators(
    click.argument("collection", help=COLLECTION_HELP),
    labels_option,
    plugin_option,
    vectors_option,
    click.option(
        "--rebuild", is_flag=True, help="Clear the cached features of the collection and of --queries first."
    ),
)


def search_options(multiple: bool = False) -> Decorator:
    suffix = " Repeatable." * multiple
    return stack_decorators(
        click.option(
            "--search",
            multiple=multiple,
            metavar="NAME",
            help=format_choices(SEARCH.choices, SEARCH.default) + suffix,
        ),
        click.option(
            "--effort",
            multiple=multiple,
            metavar="N",
            help=f"{EFFORT.help} Default: {EFFORT.default}.{suffix}",
        ),
    )


part_options = stack_decorators(
    click.option("--preset", metavar="NAME", help=format_choices(PRESETS)),
    click.option(
        "--part",
        multiple=True,
        metavar="TEXT",
        help='One part of a fusion, as in "lbp grid=1 weight=0.5". Repeatable.',
    ),
    click.option("--whiten", is_flag=True, help="Whiten the descriptor on the collection."),
)
method_options = stack_decorators(
    part_options,
    click.option("--rerank", metavar="NAME", help=format_choices(RERANKERS, "none")),
    search_options(),
)
protocol_options = stack_decorators(
    count_query_option,
    click.option("--text-queries", is_flag=True, help="Query with each category's name (default: siglip)."),
    click.option("--per-category", type=int, metavar="N", help="Sample N queries from each category."),
    click.option("--seed", type=int, metavar="N", help="For --per-category (default: 0)."),
    click.option(
        "--queries",
        metavar="DIRECTORY|LIST",
        help="A directory of query images, or a file that lists members.",
    ),
    click.option(
        "--ground-truth",
        metavar="SOURCE",
        help="In place of the labels: TREC qrels, a table of query, image and grade, an Oxford or Paris "
        f"directory, {' or '.join(NAMED_GROUND_TRUTHS)}.",
    ),
)


class MethodCommand(click.Command):
    """A command with one option per setting of a method's part, derived from the registries at run time.

    Its callback gets `settings`, the values given in the order of declaration, and `plugin_descriptors`.
    """

    is_repeatable = False

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        static = super().get_params(ctx)
        index = 1 + [parameter.name for parameter in static].index("rebuild")
        return [*static[:index], *ctx.meta.get("cbir.setting_options", ()), *static[index:]]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Plug-ins are loaded first, since their descriptors can declare options.
        plugin_descriptors = load_plugins(_parse_plugin_files(args))
        flags = {flag for parameter in super().get_params(ctx) for flag in parameter.opts}
        options = {
            name: click.Option(
                [flag, f"setting_{name}"], multiple=self.is_repeatable, metavar=metavar, help=text
            )
            for name, metavar, text in _list_settings()
            if (flag := "--" + name.replace("_", "-")) not in flags  # otherwise only a method string sets it
        }
        set_help = "Any setting, such as a plug-in's parameter: --set threshold=3. Repeatable."
        set_option = click.Option(
            ["--set", "assignments"], multiple=True, metavar="NAME=VALUE", help=set_help
        )
        ctx.meta["cbir.setting_options"] = [*options.values(), set_option]
        remaining_args = super().parse_args(ctx, args)
        values = {name: ctx.params.pop(f"setting_{name}") for name in options}
        settings = {name: value for name, value in values.items() if value not in (None, ())}
        for name, value in map(_parse_assignment, ctx.params.pop("assignments") or ()):
            if self.is_repeatable:
                settings[name] = *settings.get(name, ()), value
            elif settings.setdefault(name, value) != value:
                raise SettingError(f"{name} has two values, {settings[name]} and {value}. Use cbir sweep.")
        ctx.params["settings"] = settings
        ctx.params["plugin_descriptors"] = plugin_descriptors
        return remaining_args


class SweepCommand(MethodCommand):
    is_repeatable = True


def _parse_assignment(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not separator:
        raise SettingError(f"Invalid --set {text!r}. Give NAME=VALUE, as in threshold=3.")
    names = {normalize_key(spelling): spelling for spelling in list_setting_spellings()}
    return get_choice("setting", name, names), value.strip()


def _parse_plugin_files(args: list[str]) -> tuple[str, ...]:
    parser = plugin_option(click.Command(None, add_help_option=False))
    context = parser.make_context(None, list(args), ignore_unknown_options=True, resilient_parsing=True)
    return context.params["plugin"] or ()


def _list_settings() -> Iterable[tuple[str, str, str]]:
    """Yield each setting's name, metavar and help text."""
    yield "descriptor", "NAME", format_choices([*DESCRIPTORS, "or a plug-in's name"], DEFAULT_DESCRIPTOR)
    for name, parameter in list_parameters().items():
        yield name, "NAME" if isinstance(parameter.default, str) else "N", _format_parameter_help(parameter)
    yield "distance", "NAME", format_choices(DISTANCES, "intersection for histograms")
    yield "matching", "NAME", format_choices(MATCHINGS, DEFAULT_MATCHING)


def _format_parameter_help(parameter: Parameter) -> str:
    names_by_default: dict[Any, list[str]] = {}
    for descriptor in DESCRIPTORS.values():
        if declaration := descriptor.parameters.get(parameter.name):
            default = declaration.format_value(declaration.parse_value(declaration.default))
            names_by_default.setdefault(default, []).append(descriptor.name)
    defaults = "; ".join(f"{value} for {', '.join(names)}" for value, names in names_by_default.items())
    choices = f" One of {format_choices(map(str, parameter.choices))}" if parameter.choices else ""
    return f"{parameter.help}{choices} Default: {defaults}."
