"""Drives `pinscope view` under Xvfb with real mouse and key events."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest
from bench import PINSCOPE

WIDTH, HEIGHT = 1600, 1000
PATIENCE = 60


def require(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    if missing:
        pytest.skip(f"needs {' and '.join(missing)}; tools/install_test_programs.sh installs them")


def read_probe(path):
    """What the viewer says of its last frame."""
    if not path.exists():
        return {}
    return dict(line.split("\t", 1) for line in path.read_text().splitlines())


@contextmanager
def display_in(folder, *options):
    require("Xvfb", "xdotool")
    ours, theirs = os.pipe()
    command = ["Xvfb", "-displayfd", str(theirs), "-nolisten", "tcp", "-noreset", "-fbdir", folder]
    screen = ["-screen", "0", f"{WIDTH}x{HEIGHT}x24"]
    server = subprocess.Popen(
        [*command, *screen, *options], pass_fds=[theirs], stderr=subprocess.DEVNULL
    )
    os.close(theirs)
    try:
        with os.fdopen(ours) as pipe:
            number = pipe.readline().strip()
        assert number, "Xvfb did not start"
        yield f":{number}", folder / "Xvfb_screen0"
    finally:
        server.terminate()
        server.wait()


class Window:
    def __init__(self, display, folder, trace, *options, env=None):
        name, self._screen = display
        self._probe = folder / "probe"
        self._probe.unlink(missing_ok=True)
        self._env = {
            **os.environ,
            "DISPLAY": name,
            "PINSCOPE_VIEW_PROBE": str(self._probe),
            "XDG_CACHE_HOME": str(folder),
            **(env or {}),
        }
        self.process = subprocess.Popen([PINSCOPE, "view", trace, *options], env=self._env)
        self.shown = {}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def __getitem__(self, name):
        return self.shown[name]

    def numbers(self, name):
        return [float(word) if "." in word else int(word) for word in self.shown[name].split()]

    def until(self, is_so, settled=True):
        deadline = time.monotonic() + PATIENCE
        while True:
            self.shown = read_probe(self._probe)
            is_ready = self.shown.get("settled") == "1" or (self.shown and not settled)
            if is_ready and is_so(self.shown):
                return self
            assert self.process.poll() is None, "the viewer has exited"
            assert time.monotonic() < deadline, self.shown
            time.sleep(0.01)

    def opened(self):
        self.until(lambda shown: "tracks" in shown)
        # With no window manager, nothing else gives it the keyboard.
        self._xdotool("search", "--name", "pinscope", "windowfocus", "mousemove", 2, 2)
        return self

    def _xdotool(self, *words):
        subprocess.run(["xdotool", *map(str, words)], env=self._env, check=True, timeout=PATIENCE)

    def do(self, *words, until):
        """Sends events, and waits for a later frame at rest of which `until` holds."""
        frame = int(read_probe(self._probe)["frame"])
        self._xdotool(*words)
        return self.until(lambda shown: int(shown["frame"]) > frame and until(shown))

    def changing(self, name, *words):
        before = self.shown.get(name)
        return self.do(*words, until=lambda shown: shown.get(name) != before)

    def spot(self, name, across=0.5, down=0.5):
        left, top, right, bottom = self.numbers(f"at {name}")
        return int(left + (right - left) * across), int(top + (bottom - top) * down)

    def x_of(self, nanoseconds):
        left, _, right, _ = self.numbers("at overview")
        begin, end = self.numbers("range")
        return int(left + (right - left) * (nanoseconds - begin) / (end - begin))

    def click(self, name, changing, **where):
        return self.changing(changing, "mousemove", *self.spot(name, **where), "click", 1)

    def drag(self, start, stop, changing, button=1):
        press = ["mousemove", *start, "mousedown", button]
        return self.changing(changing, *press, "mousemove", *stop, "mouseup", button)

    def pixels(self):
        """The X server's own picture, as rows of red, green and blue."""
        data = self._screen.read_bytes()[-WIDTH * HEIGHT * 4 :]
        return np.frombuffer(data, np.uint8).reshape(HEIGHT, WIDTH, 4)[:, :, 2::-1]

    def quit(self):
        self._xdotool("key", "ctrl+q")
        return self.process.wait(PATIENCE)
