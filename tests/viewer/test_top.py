"""`pinscope top`, on a job that is running."""

import os
import pty
import select
import signal
import subprocess
import termios
from contextlib import contextmanager

import traces
from bench import PINSCOPE, pinscope
from traces import DEMO, eventually

ENTER, LEAVE = "\x1b[?1049h", "\x1b[?1049l"


class Terminal:
    def __init__(self, rows):
        self.ours, self.theirs = pty.openpty()
        termios.tcsetwinsize(self.theirs, (rows, 100))
        self.text = ""

    def shows(self, words):
        def has_them():
            while select.select([self.ours], [], [], 0)[0]:
                self.text += os.read(self.ours, 1 << 16).decode()
            return words in self.text

        eventually(has_them)
        shown, self.text = self.text, ""
        return shown

    def echoes(self):
        return bool(termios.tcgetattr(self.theirs)[3] & termios.ECHO)


@contextmanager
def top_in(terminal, trace):
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "1"}
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.theirs)
    top = subprocess.Popen([PINSCOPE, "top", trace, "--interval", "0.1"], env=env, **ends)
    try:
        yield top
    finally:
        top.kill()
        top.wait()


def test_it_follows_a_job_to_its_end_and_leaves_the_terminal_as_it_was(tmp_path):
    terminal = Terminal(rows=24)
    with traces.running_job(tmp_path) as (trace, keep):
        keep(3)
        eventually(lambda: "3.0 MiB now" in pinscope("top", trace).stdout)
        once = pinscope("top", trace).stdout
        assert "on_request.py:11  kept.append(" in once and "\x1b" not in once

        for leave in (
            lambda: os.write(terminal.ours, b"q"),
            lambda: top.send_signal(signal.SIGINT),
        ):
            with top_in(terminal, trace) as top:
                assert ENTER in terminal.shows("3.0 MiB now") and not terminal.echoes()
                leave()
                terminal.shows(LEAVE)
                assert top.wait() == 0 and terminal.echoes()

        with top_in(terminal, trace) as top:
            terminal.shows("3.0 MiB now")
            keep(5)
            terminal.shows("8.0 MiB now, peak 8.0 MiB")
            os.write(terminal.ours, b" ")
            terminal.shows("[paused]")
            os.write(terminal.ours, b" ")
            keep(0)
            assert "cpu  peak 8.0 MiB" in terminal.shows("next: ").split(LEAVE)[1]
            assert top.wait() == 0


def test_of_a_job_that_has_ended_it_prints_the_report():
    done = pinscope("top", DEMO)
    assert done.stdout == pinscope("report", DEMO).stdout and "not running" in done.stderr
    assert "did you mean module?" in pinscope("top", DEMO, "--by", "modul").stderr
