"""The command that starts Airflow."""

import signal
from contextlib import suppress
from types import FrameType

import click

from headwater.cli.common import json_option, open_project
from headwater.cli.output import print_json
from headwater.cli.terminal import style

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.command()
@click.option(
    "--port", type=click.IntRange(1, 65535), default=8080, show_default=True, help="The port of its pages."
)
@json_option
def up(port: int, as_json: bool) -> None:
    """Start Airflow for this project, with Headwater's pages in it, for this machine alone."""
    from headwater.api.local_airflow import LocalAirflow

    airflow = LocalAirflow(
        open_project().settings, port, lambda message: click.echo(f"{message}...", err=True)
    )
    for stop in _STOPS:
        signal.signal(stop, _interrupt_once)
    with suppress(KeyboardInterrupt), airflow.running() as login:
        if as_json:
            print_json({"url": login.url, "user": login.user, "password": login.password})
        else:
            click.echo(f"\nAirflow is at {style(login.url, bold=True)}")
            click.echo(f"Log in as {login.user}, with the password {login.password}")
            click.echo(f"Its logs are in {airflow.home}. Ctrl-C stops it.")
        airflow.watch()


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    """Stop on the first signal and ignore later ones, which would cut the shutdown short and leave processes behind."""
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt
