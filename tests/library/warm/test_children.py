"""A warm child behaves as the caller's own process would."""

import os
import pty
import signal

import psutil
import pytest

from tests.library.warm.machine import eventually, is_gone

COLD = {"HEADWATER_WARM": "0"}
WAITS = "import os, sys; assert WARM; print(os.getpid(), flush=True); sys.stdin.read()"


def test_it_has_the_callers_folder_variables_and_umask(warm, tmp_path):
    found = warm.value(
        "WARM, os.getcwd(), os.environ['COLOUR'], os.umask(0), os.popen('echo $COLOUR').read()",
        cwd=tmp_path,
        env={"COLOUR": "grün"},
        umask=0o27,
    )
    assert found == (True, str(tmp_path), "grün", 0o27, "grün\n")
    assert warm.value("WARM, 'COLOUR' in os.environ") == (True, False)


@pytest.mark.parametrize(
    "code",
    [
        "print(input()[::-1]); print('oh', file=sys.stderr)",
        "sys.exit(3)",
        "sys.exit(259)",
        "sys.exit('a message')",
        "import os; os._exit(4)",
        "import os; os.kill(os.getpid(), 9)",
        "import atexit; atexit.register(print, 'at exit')",
        "import threading; threading.Timer(0.05, print, ['a thread']).start()",
        "kept = open('/dev/stdout', 'w'); kept.write('never closed')",
        "import os; print(sys.argv, sys.path, sys.stdout.name, sys.stdout.seekable(), os.listdir('/dev/fd'))",
    ],
)
def test_its_streams_and_status_are_those_of_a_cold_command(warm, code):
    assert warm.value("WARM")
    assert warm.run(code, "abc\n") == warm.run(code, "abc\n", env=COLD)


def test_an_exception_is_printed(warm):
    status, _, err = warm.run("assert WARM; 1 / 0")
    assert (status, err.splitlines()[-1]) == (1, "ZeroDivisionError: division by zero")


def test_it_has_the_callers_other_open_files(warm, tmp_path):
    with (tmp_path / "out").open("w") as file:
        number = file.fileno()
        assert warm.value(f"WARM, os.write({number}, b'hi')", pass_fds=[number]) == (True, 2)
    assert (tmp_path / "out").read_text() == "hi"


def test_it_has_the_callers_terminal(machine):
    buffered = {"PYTHONUNBUFFERED": None}
    machine.warm_up(env=buffered)
    ours, theirs = pty.openpty()
    os.write(ours, b"yes\n")
    code = "print(WARM, input(), sys.stdout.isatty(), sys.stdout.line_buffering, file=sys.stderr)"
    assert machine.run(code, stdin=theirs, stdout=theirs, env=buffered)[2] == "True yes True True\n"
    os.close(ours), os.close(theirs)


def test_no_two_draw_the_same_random_numbers(warm):
    assert warm.value("__import__('random').random()") != warm.value("__import__('random').random()")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_both(warm, number):
    def heed_signals():  # which `nohup` or a shell's `&` would have the tests ignore
        for ignored in (signal.SIGINT, signal.SIGHUP):
            signal.signal(ignored, signal.SIG_DFL)

    with warm.start(WAITS, preexec_fn=heed_signals) as command:
        child = int(command.stdout.readline())
        command.send_signal(number)
        assert command.wait() == -number
        eventually(lambda: is_gone(child))
        assert ("KeyboardInterrupt" in command.stderr.read()) == (number == signal.SIGINT)


def test_a_signal_that_the_caller_ignores_is_ignored(warm):
    with warm.start(WAITS, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as command:
        command.stdout.readline()
        command.send_signal(signal.SIGHUP)
        command.communicate()
    assert command.returncode == 0


def test_ctrl_z_stops_both_until_they_are_continued(warm):
    with warm.start(WAITS, process_group=0) as command:
        both = psutil.Process(command.pid), psutil.Process(int(command.stdout.readline()))
        for _ in range(2):
            command.send_signal(signal.SIGTSTP)
            eventually(lambda: all(process.status() == psutil.STATUS_STOPPED for process in both))
            command.send_signal(signal.SIGCONT)
            eventually(lambda: all(process.status() == psutil.STATUS_SLEEPING for process in both))
        command.communicate()
    assert command.returncode == 0


WORKER = """
import os, socket
from headwater.warm import processes
os.environ["COLOUR"] = "red"
os.chdir("/usr")
ours, theirs = socket.socketpair()
worker = processes.start("target:echo", stdin=theirs.fileno())
assert processes.is_warm() == WARM == (os.environ["HEADWATER_WARM"] == "1")
assert ours.recv(100).decode() == f"{worker.pid} {os.getpgrp()} red /usr"
"""


@pytest.mark.parametrize("env", [{}, COLD])
def test_a_worker_is_waited_for_or_killed_and_ends_with_its_caller(warm, env):
    assert warm.run(WORKER + "ours.send(b'abc'); print(worker.wait(), worker.wait())", env=env)[1] == "3 3\n"
    assert warm.run(WORKER + "worker.kill(); print(worker.wait())", env=env)[1] == "-9\n"
    ours, theirs = os.pipe()  # it stays open, so only the caller's end can end this worker
    code = (
        f"{WORKER}w = processes.start('builtins:input', stdin={ours}); print(w.pid, flush=True); os._exit(0)"
    )
    with warm.start(code, env=env, pass_fds=[ours]) as caller:
        worker = int(caller.stdout.readline())
    eventually(lambda: is_gone(worker))
    os.close(ours), os.close(theirs)
