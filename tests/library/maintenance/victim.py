"""A process that carries out one verb, and meets with an accident at a chosen step.

A step is a statement or commit in the database, a change to a file, or a line of progress.
"""

import multiprocessing
import os
import resource
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

import headwater

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        __name__,
        *(
            f"headwater.{name}"
            for name in ("checks.gate", "dbt.builder", "dbt.session", "spark.runner", "maintenance.maintain")
        ),
    ]
)
_FILE_EVENTS = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "fcntl.flock"}


@dataclass
class Ending:
    steps: int = 0
    stages: tuple = ()  # the steps at which it told of progress
    seconds: float = 0
    error: str | None = None  # "killed", or the exception


def carry_out(root, verb, *, kill_at=None, kill_after=None, fill_disk_at=None, ballast=None):
    """`verb` is a method's name, its arguments and its options. `kill_after` is in seconds, so it can strike inside an engine.

    The disk is filled by the file `ballast`. With none, the kernel is made to refuse every write instead.
    """
    ours, theirs = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(
        target=_work, args=(theirs, dict(os.environ), root, verb, kill_at, fill_disk_at, ballast)
    )
    process.start()
    theirs.close()
    try:
        ours.recv()
        if ours.poll(300 if kill_after is None else kill_after):
            return ours.recv()
        assert kill_after is not None, "it is stuck"
    except EOFError:
        process.join()
        assert process.exitcode == -signal.SIGKILL
    finally:
        process.kill()
        process.join()
        if ballast:
            ballast.unlink(missing_ok=True)
    return Ending(error="killed")


def _work(pipe, environment, root, verb, kill_at, fill_disk_at, ballast):
    os.environ.clear()
    os.environ.update(environment)
    ending = Ending()

    def step(*_):
        ending.steps += 1
        if ending.steps == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        if ending.steps == fill_disk_at and ballast:
            with suppress(OSError), ballast.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(2**20))
        elif ending.steps == fill_disk_at:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    def stage(_):
        step()
        ending.stages += (ending.steps,)

    for event in ("after_cursor_execute", "commit"):
        sa.event.listen(sa.Engine, event, step)
    sys.addaudithook(lambda event, _: event in _FILE_EVENTS and step())
    project, (name, arguments, options) = headwater.open(root), verb
    project.progress = stage
    pipe.send("begun")
    start = time.monotonic()
    try:
        getattr(project, name)(*arguments, **options)
    except Exception as error:
        ending.error = f"{type(error).__name__}: {error}"
    ending.seconds = time.monotonic() - start
    pipe.send(ending)
