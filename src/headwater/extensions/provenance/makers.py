"""Chooses how to trace a build: as a Spark job, a Python model or a SQL model."""

import json

from headwater.extensions.provenance.builds import TableBuild
from headwater.extensions.provenance.jobs import job_node
from headwater.extensions.provenance.models import model_node
from headwater.extensions.provenance.nodes import QueryNode
from headwater.extensions.provenance.program import Program
from headwater.extensions.provenance.scratch_database import ScratchDatabase
from headwater.extensions.provenance.sql.needs import Names
from headwater.extensions.provenance.sql.queries import REWRITE_ERRORS
from headwater.lineage.tracing.values import Untraceable


def program_of(scratch: ScratchDatabase, build: TableBuild, needs: Names) -> tuple[Program, QueryNode]:
    """Return a build's program, and the node of its stored rows.

    If the build cannot be traced, each row depends on everything that the build read, and the links say why.
    """
    program = Program(scratch, build.draft, build.inputs)
    stored = scratch.view(scratch.stored(build.partitions, scratch.lake.schema(build.partitions[0].schema)))
    try:
        if build.derivation.materialization == "job":
            return program, job_node(program, build, stored)
        code = scratch.lake.documents.get(dict, build.derivation.code) if build.derivation.code else {}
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
    except REWRITE_ERRORS:
        doubt = "its SQL cannot be run again outside dbt"
    return program, QueryNode(stored, build.table, program.everything(doubt))
