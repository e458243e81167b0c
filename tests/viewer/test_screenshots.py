"""`pinscope view` with no display: pictures, the index, and refusals."""

import struct

import pytest
import traces
from bench import MIB, PINSCOPE, execute, pinscope, report_of
from traces import DEMO
from window import read_probe

NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}


def shoot(folder, trace, *options):
    """The picture, and what the viewer says is in it."""
    env = {
        **NO_DISPLAY,
        "PINSCOPE_VIEW_PROBE": str(folder / "probe"),
        "XDG_CACHE_HOME": str(folder),
    }
    done = pinscope("view", trace, "--screenshot", folder / "shot.png", *options, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    return (folder / "shot.png").read_bytes(), read_probe(folder / "probe")


def size_of(png):
    assert png.startswith(b"\x89PNG\r\n\x1a\n")
    return struct.unpack(">II", png[16:24])


@pytest.mark.parametrize("kind", traces.EVERY_KIND)
def test_every_kind_of_trace_opens_at_its_peak(tmp_path, kind):
    trace = traces.EVERY_KIND[kind](tmp_path)
    png, shown = shoot(tmp_path, trace)
    assert size_of(png) == (1600, 1000)
    peak = traces.main_peak(report_of(trace))
    assert (kind == "empty") == (peak is None)
    if peak is None:
        assert shown.get("track", "processes") == "processes"
    else:
        assert int(shown["allocated"]) == peak


def test_the_devices_of_a_snapshot_share_one_time_axis(tmp_path):
    _, shown = shoot(tmp_path, traces.two_devices(tmp_path, with_times=True))
    assert (shown["track"], shown["allocated"]) == ("device 1", str(3 * MIB))
    assert (int(shown["cursor"]), int(shown["end"]) // 10**6) == (10**7, 30)


@pytest.mark.parametrize("size", ["480x480", " 800 X 600", "800\N{MULTIPLICATION SIGN}600"])
def test_the_size_is_scaled(tmp_path, size):
    png, _ = shoot(tmp_path, DEMO, "--size", size, "--scale", "2")
    assert size_of(png) == ((960, 960) if size == "480x480" else (1600, 1200))


def test_a_long_traces_index_is_kept_and_never_trusted_when_stale_or_damaged(tmp_path):
    trace = traces.synthetic(tmp_path, 1_100_000)
    _, first = shoot(tmp_path, trace)
    (index,) = (tmp_path / "pinscope" / "timelines").iterdir()
    made = index.stat().st_ino
    assert shoot(tmp_path, trace)[1] == first and index.stat().st_ino == made

    whole = index.read_bytes()
    index.write_bytes(whole[: len(whole) // 2])
    assert shoot(tmp_path, trace)[1] == first and index.stat().st_size > len(whole) * 0.9

    index.write_bytes(bytes(len(whole) // 2) + whole[len(whole) // 2 :])
    env = {"XDG_CACHE_HOME": str(tmp_path)}
    done = pinscope("view", trace, "--screenshot", tmp_path / "shot.png", env=env)
    assert done.returncode == 2 and "damaged; open the trace again" in done.stderr
    assert not index.exists()

    index.write_bytes(whole)
    _, shown = shoot(tmp_path, traces.synthetic(tmp_path, 1))
    assert int(shown["end"]) < 10**8


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([DEMO], "there is no display"),
        ([DEMO], f"run: pinscope report {DEMO} --html"),
        (["nowhere"], "nowhere"),
        ([DEMO, "--compare", "elsewhere"], "elsewhere"),
        ([DEMO, "--size", "big"], "--size takes"),
        ([DEMO, "--scale", "0"], "--scale"),
        ([DEMO, "--screenshot", "/no/such/folder/a.png"], "cannot write /no/such/folder/a.png"),
    ],
)  # fmt: skip
def test_what_cannot_be_shown_gets_one_line(words, cause):
    done = pinscope("view", *words, env=NO_DISPLAY)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and cause in done.stderr


def test_no_program_needs_opengl_or_x_to_start():
    for program in (PINSCOPE, PINSCOPE.with_name("pinscope-view")):
        libraries = execute("ldd", program).stdout
        assert "libc.so" in libraries
        assert not any(
            name in libraries for name in ("libGL", "libX", "SDL", "vulkan", "not found")
        )
