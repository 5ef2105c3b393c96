"""The manual's commands exist, with the options it gives them, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import click
import pytest

from benchmarks import commands as timed
from endorsi.cli.main import endorsi

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def commands_in(page):
    text = page.read_text().replace("\\\n", " ")
    lines = re.findall(r"^endorsi (.+?)(?:&&.*)?$", text, re.MULTILINE) + re.findall(
        r"`endorsi ([^`\n]+)`", text
    )
    return [shlex.split(line, comments=True) for line in lines]


def unknown_words(words):
    command, context = endorsi, click.Context(endorsi)
    words = iter(words)
    for word in words:
        options = {
            name: option
            for option in command.get_params(context)
            for name in option.opts + option.secondary_opts
        }
        if word == "--":
            return
        if re.match("--?[a-z]", word):
            option = options.get(word)
            if option is None:
                yield word
            elif not option.is_flag:
                value = next(words, "")
                if (
                    isinstance(option.type, click.Choice)
                    and value.islower()
                    and value not in option.type.choices
                ):
                    yield f"{word} {value}"
        elif isinstance(command, click.Group):
            child = command.get_command(context, word) or getattr(command, "default_command", None)
            if child is None:
                yield word
                return
            command = child


def paths_below(command, path=()):
    if not isinstance(command, click.Group):
        return [" ".join(path)]
    context = click.Context(command)
    children = {name: command.get_command(context, name) for name in command.list_commands(context)}
    return [leaf for name, child in children.items() for leaf in paths_below(child, (*path, name))]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_in_the_manual_exists(page):
    assert [(words, wrong) for words in commands_in(page) if (wrong := list(unknown_words(words)))] == []


def test_the_benchmark_times_every_command():
    rows = [re.sub(r"^-w \S+ ", "", row) for group in ([timed.DEMO], *timed.GROUPS) for row in group]
    assert [path for path in paths_below(endorsi) if not any(row.startswith(path) for row in rows)] == []


def test_a_wrong_command_or_option_would_be_noticed():
    assert list(unknown_words(["trials", "erase"])) == ["erase"]
    assert list(unknown_words(["run", "gen1", "--rig", "twin", "--fast"])) == ["--fast"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_manual_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
