"""The manual's examples run as written, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import steadyhold as sh

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
# What a page says that its last example prints.
LAST_WORD = {
    "python-control.md": lambda word: word == "True",
    "own-plants.md": lambda word: word == "True",
    "gymnasium.md": lambda word: float(word) > 400,
}


def examples(page):
    """The blocks marked `python`, each on its own line numbers. A fragment is marked `py`."""
    text = page.read_text("utf-8")
    blocks = (block for block in FENCED.finditer(text) if block[1] == "python")
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in blocks]


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_as_written(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples" / "reactor", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page, "exec"), names)
    if page.name in LAST_WORD:
        assert LAST_WORD[page.name](capsys.readouterr().out.split()[-1])


def blocks(page, language):
    return [text for kind, text in FENCED.findall(page.read_text("utf-8")) if kind == language]


@pytest.fixture
def tutorial_commands(command):
    """The tutorial's commands, in a folder that has its two files."""
    page = ROOT / "docs" / "tutorial.md"
    for name, language in (("diver.py", "py"), ("diver.toml", "toml")):
        Path(name).write_text(*blocks(page, language), "utf-8")
    return [shlex.split(line)[1:] for line in "".join(blocks(page, "sh")).splitlines()]


@pytest.mark.long
def test_every_command_of_the_tutorial_passes(command, tutorial_commands):
    outcomes = [command(*words) for words in tutorial_commands]
    assert [outcome.code for outcome in outcomes] == [0] * 6
    assert "All of the start box" in outcomes[0].out


def read_rules(text, features):
    """Printed rules, as a Python controller."""

    def decide(measured):
        values = dict(zip(features, measured, strict=True))
        for name, formula in re.findall(r"^(\w+).* = (.*)", text, re.M):
            values[name] = eval(formula, values)
        rules = re.findall(r"^\d+\. (?:if (.*) then|otherwise) (\S+)", text, re.M)
        return next(action for condition, action in rules if not condition or eval(condition, values))

    return decide


def test_the_printed_rules_hold_their_plants(tutorial_commands):
    for page, name in (("README.md", "cartpole"), ("docs/tutorial.md", "diver.toml")):
        scenario, (text,) = sh.scenario(name), blocks(ROOT / page, "text")
        assert sh.simulate(scenario, read_rules(text, scenario.feature_names), run=1).passed


def test_pages_that_the_code_names_exist():
    files = (path for pattern in ("*.py", "*.toml", "*.txt") for path in ROOT.glob(f"[!.]*/**/{pattern}"))
    named = {page for path in files for page in re.findall(r"docs/[\w-]+\.md", path.read_text("utf-8"))}
    assert named and not [page for page in named if not (ROOT / page).exists()]


def test_links_lead_to_files_and_headings():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
