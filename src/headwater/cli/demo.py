"""The command that plays the demo, by running the commands that a user would type."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from headwater.cli import debugging, deciding, reading, running
from headwater.cli.common import HELD_OR_WAITING, json_option
from headwater.cli.output import print_json
from headwater.cli.terminal import style


@click.command()
@json_option
@click.pass_context
def demo(context: click.Context, as_json: bool) -> None:
    """See a fault held, let through, diagnosed and repaired, on real flights, in a lake of its own."""
    from headwater.api import demo as story

    context.obj = project = story.fresh_demo(Path(context.obj))
    commands = (
        running.run,
        deciding.approve,
        reading.sql,
        debugging.diagnose,
        debugging.impact,
        debugging.repair,
    )
    named = {command.name: command for command in commands}
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        for number, scene in enumerate(story.SCENES, 1):
            click.echo(style(f"\n{number}. {scene.title}", fg="cyan", bold=True))
            scene.happens(project.settings.root)
            for line in scene.commands:
                click.echo(style(f"\n$ headwater {line}", bold=True))
                name, *arguments = shlex.split(line)
                _invoke(context, named[name], arguments)
        click.echo(story.tour(project))
    if as_json:
        print_json({"project": project.settings.root, "releases": project.releases()})


def _invoke(parent: click.Context, command: click.Command, arguments: list[str]) -> None:
    try:
        with command.make_context(command.name, arguments, parent) as context:
            command.invoke(context)
    except SystemExit as stop:
        if stop.code != HELD_OR_WAITING:
            raise
