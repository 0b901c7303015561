"""The help and the manual agree with the program."""

import re
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from headwater.cli.group import cli
from headwater.project.columns import Column
from headwater.project.contracts import Contract
from headwater.project.settings import ProjectFile
from headwater.spark import job

DOCS = Path(__file__).parents[3] / "docs"


def commands(group=cli, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def test_help_gives_each_summary_whole():
    shown = " ".join(CliRunner().invoke(cli, ["--help"]).stdout.split())
    summaries = [re.split(r"\.\s", command.help)[0] for command in cli.commands.values()]
    assert [summary for summary in summaries if summary not in shown] == []


def test_the_reference_has_every_command_with_exactly_its_options():
    text = (DOCS / "reference.md").read_text().replace("<dates>", "--date --from --to")
    usages = re.findall(r"(?m)^\| `([^`]+)` \|", text)
    written, real = {}, {}
    for name, command in commands():
        own = [usage for usage in usages if f"{usage} ".startswith(f"{name} ")]
        written[name] = set(re.findall(r"--[\w-]+", " ".join(own))) if own else None
        spellings = (spelling for each in command.params for spelling in (*each.opts, *each.secondary_opts))
        real[name] = {spelling for spelling in spellings if spelling.startswith("--")} - {"--json"}
    assert written == real


@pytest.mark.parametrize(
    ("page", "settings"),
    [
        ("sources.md", Contract.model_fields),
        ("sources.md", Column.model_fields),
        ("spark.md", job.__kwdefaults__),
        ("reference.md", ProjectFile.model_fields),
    ],
)
def test_every_setting_is_in_its_table(page, settings):
    rows = "".join(re.findall(r"(?m)^\|.*", (DOCS / page).read_text()))
    assert [name for name in settings if f"`{name}`" not in rows] == []


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
