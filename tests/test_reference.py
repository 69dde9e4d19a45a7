"""The manual's reference pages say what the code does: nothing missing, nothing stale, and the defaults right.

Run this file as a script to regenerate docs/commands.md from the command line's own help.
"""

import inspect
import re
import tomllib
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest
import typer

import steadyhold as sh
from steadyhold import ops
from steadyhold.cli import app
from steadyhold.design.catalog import CONTROLLERS
from steadyhold.report.sections import SECTIONS
from steadyhold.report.study import Options
from steadyhold_scenarios import schema
from steadyhold_sim.metrics.margins import MARGIN_UNITS
from steadyhold_sim.metrics.setpoints import CHANGE_UNITS
from steadyhold_sim.metrics.tallied import METRIC_UNITS

DOCS = Path(__file__).parents[1] / "docs"
SHARED_BY = 4  # An option that so many commands have alike is described once.


def sections(page):
    _, *parts = re.split(r"^## (.*)\n", (DOCS / page).read_text("utf-8"), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(text):
    """Each item of a list of the form "- `name`, `name`: meaning", as its names' part and its meaning."""
    return re.findall(r"^- (`.*?[`)]): (.*)", text, re.M)


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def table_in(annotation):
    """The table that a key of the schema holds, alone or in a list; or None."""
    if inspect.isclass(annotation) and issubclass(annotation, schema.StrictTable):
        return annotation
    return next(filter(None, map(table_in, get_args(annotation))), None)


def test_every_scenario_key_is_listed_with_its_default():
    stated = {
        (heading.strip("`[]"), key): tomllib.loads(f"value = {value}")["value"] if value else required or None
        for heading, text in sections("keys.md").items()
        for names, _ in entries(text)
        for key, required, value in re.findall(r"`(\w+)`(?: \((?:(required)|`(.*?)`)\))?", names)
    }
    keys = {("Top level", "base"): None}  # The loader takes it out before the schema sees it.
    for name, field in schema.Spec.model_fields.items():
        table = table_in(field.annotation)
        for key, each in table.model_fields.items() if table else [(name, field)]:
            default = "required" if each.is_required() else None if each.default == {} else each.default
            keys[name if table else "Top level", key] = default
    assert stated == keys


def test_every_kind_of_event_is_listed():
    rows = re.findall(r"^\| (`.*?) \|", sections("keys.md")["`[[events]]`"], re.M)
    assert sorted(quoted("".join(rows))) == sorted(get_args(schema.Event.model_fields["kind"].annotation))


def signature(function):
    parameters = [
        each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature([each for each in parameters if each.name != "self"]))


def has_member(owner, name):
    """Also those that a dataclass declares, or a method assigns."""
    return hasattr(owner, name) or any(
        name in getattr(kind, "__annotations__", ()) or re.search(rf"self\.{name}\b", inspect.getsource(kind))
        for kind in getattr(owner, "__mro__", ())
        if kind.__module__.startswith("steadyhold")
    )


def test_every_public_name_is_listed_with_its_signature():
    listed = set()
    for names, meaning in entries((DOCS / "api.md").read_text("utf-8")):
        for name, method, parameters in re.findall(r"`(\w+)(?:\.(\w+))?(\(.*?\))?`", names):
            listed.add(name)
            thing = getattr(getattr(sh, name), method) if method else getattr(sh, name)
            if parameters or inspect.isfunction(thing):
                assert parameters == signature(thing), name
            members = set(re.findall(r"`\.(\w+)`", meaning))
            if inspect.ismodule(thing):
                assert members == set(thing.__all__), name
            assert not [member for member in members if not has_member(thing, member)], name
    assert listed == set(sh.__all__)


def test_a_plants_functions_and_a_reports_options_are_listed():
    page = sections("api.md")
    assert set(quoted(page["`steadyhold.ops`"])) == set(ops.__all__)
    options = re.search("The options are (.*)", page["Reports and exports"])[1]
    assert quoted(options) == [field.name for field in fields(Options)]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("controllers.md", CONTROLLERS),
        ("report.md", SECTIONS),
        ("metrics.md", [*METRIC_UNITS, *MARGIN_UNITS, *(f"{name}_N" for name in CHANGE_UNITS)]),
    ],
    ids=["controllers", "sections", "metrics"],
)
def test_a_page_lists_every_name(page, names):
    items = re.findall(r"^- .*(?:\n  .*)*", (DOCS / page).read_text("utf-8"), re.M)
    assert not set(names) - set(quoted("".join(items)))


def described(option):
    flags = " / ".join([*option.opts, *option.secondary_opts])
    value = "" if option.is_flag else f" {option.metavar or 'VALUE'}"
    default = "" if option.is_flag or option.default is None else f" (`{option.default}`)"
    meaning = re.sub(r"\[default: (.*)\]", r"The default is \1.", option.help)
    return f"- `{flags}{value}`{' (required)' if option.required else default}: {meaning}"


def commands_page():
    commands = typer.main.get_command(app).commands
    options = {
        name: {described(each): each.opts[0] for each in command.params if each.param_type_name == "option"}
        for name, command in commands.items()
    }
    counts = Counter(line for lines in options.values() for line in lines)
    shared = [line for line, count in counts.items() if count >= SHARED_BY]
    parts = [
        "<!-- Generated from the commands' help by `python tests/test_reference.py`. -->",
        "# Commands",
        "Each command is given as `steadyhold COMMAND`, and has `--help`. `steadyhold --version` prints the version.\n"
        "Defaults are in parentheses. Several commands share these options:",
        "\n".join(shared),
    ]
    for name, command in sorted(commands.items()):
        arguments = [
            each.metavar or each.name.upper() for each in command.params if each.param_type_name == "argument"
        ]
        flags = [f"[{flag}]" for line, flag in options[name].items() if line in shared]
        parts += [
            f"## {name}",
            f"`{' '.join([name, *arguments, *flags])}`",
            " ".join(command.help.split()),
            "\n".join(line for line in options[name] if line not in shared),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def test_the_page_of_commands_is_up_to_date():
    assert (DOCS / "commands.md").read_text("utf-8") == commands_page(), "Run python tests/test_reference.py"


if __name__ == "__main__":
    (DOCS / "commands.md").write_text(commands_page(), "utf-8")
