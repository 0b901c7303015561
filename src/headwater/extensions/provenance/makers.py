"""The node of a build's stored rows, by the tool that made them."""

import json

from headwater.extensions.provenance.builds import TableBuild
from headwater.extensions.provenance.jobs import job_node
from headwater.extensions.provenance.models import model_node
from headwater.extensions.provenance.nodes import QueryNode
from headwater.extensions.provenance.program import Program
from headwater.extensions.provenance.scratch_database import ScratchDatabase
from headwater.extensions.provenance.sql.needs import Names
from headwater.extensions.provenance.sql.queries import UNFIT
from headwater.lineage.tracing.values import Untraceable


def program_of(scratch: ScratchDatabase, build: TableBuild, needs: Names) -> tuple[Program, QueryNode]:
    """Where nothing finer is known, each row rests on all that the build read."""
    program = Program(scratch, build.draft, build.inputs)
    stored = scratch.view(scratch.stored(build.parts, scratch.lake.schema(build.parts[0].schema)))
    try:
        if build.made.materialization == "job":
            return program, job_node(program, build, stored)
        code = scratch.lake.documents.get(dict, build.made.code) if build.made.code else {}
        if any(file.endswith(".py config") for file in code):
            from headwater.extensions.provenance.python_models import python_node

            return program, python_node(program, build, stored, needs)
        if any(
            json.loads(text).get("post-hook") for file, text in code.items() if file.endswith(".sql config")
        ):
            raise Untraceable("a post-hook may have changed its rows")
        if build.sql is None:
            raise Untraceable("its SQL is not kept, since it may hold data or secrets")
        return program, model_node(program, build, stored, needs)
    except Untraceable as error:
        doubt = str(error).splitlines()[0]
    except UNFIT:
        doubt = "its SQL cannot be run again outside dbt"
    return program, QueryNode(stored, build.table, program.everything(doubt))
