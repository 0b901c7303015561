"""The commands that approve or reject held days."""

import click

from headwater.cli.common import DayRange, date_options, json_option, open_project
from headwater.cli.output import show
from headwater.cli.running import report_run


@click.command()
@click.argument("pipeline")
@date_options
@click.option("--reason", required=True, help="Why the findings do not matter. It goes on the record.")
@click.option(
    "--new-normal/--one-off",
    help="Whether the change is here to stay, for learned checks. The default is a one-off.",
)
@click.option(
    "--reviewed",
    metavar="ID",
    help="Approve only if the findings are those shown with this id. Days held by different faults need it.",
)
@json_option
def approve(
    pipeline: str, days: DayRange, reason: str, new_normal: bool, reviewed: str | None, as_json: bool
) -> None:
    """Publish held days anyway, on the record, with the days that wait on them.

    Approving a waiting day says that its missing delivery will not come.
    """
    project = open_project()
    report_run(
        project,
        lambda: project.approve(pipeline, *days, reason=reason, new_normal=new_normal, reviewed=reviewed),
        as_json=as_json,
    )


@click.command()
@click.argument("pipeline")
@date_options
@click.option("--reason", required=True, help="What is wrong with them. It goes on the record.")
@click.option("--reviewed", metavar="ID", help="Reject the days whose findings were shown with this id.")
@click.option("--alone", is_flag=True, help="Leave the other days of its incident undecided.")
@json_option
def reject(
    pipeline: str, days: DayRange, reason: str, reviewed: str | None, alone: bool, as_json: bool
) -> None:
    """Keep held days held, until their files or code change or they are approved."""
    from headwater.project.days import describe_days

    rejected = open_project().reject(pipeline, *days, reason=reason, reviewed=reviewed, alone=alone)
    text = f"Rejected {describe_days(rejected)} of {pipeline}."
    show({"pipeline": pipeline, "rejected": rejected}, [text], as_json)
