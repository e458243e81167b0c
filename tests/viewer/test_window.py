"""The real window, under Xvfb. The JSON report and `whatif` are the oracles."""

import json
import sys

import numpy as np
import pytest
import traces
from bench import MIB, ROOT, Bench, pinscope, report_of
from traces import DEMO
from window import Window, display_in

SAVED_FOR_BACKWARD = (0xE6, 0x98, 0x2B)
ACTIVATIONS = (0xF2, 0xE4, 0x5E)


@pytest.fixture(scope="module")
def display(tmp_path_factory):
    with display_in(tmp_path_factory.mktemp("display")) as started:
        yield started


@pytest.fixture
def window(display, tmp_path):
    with Window(display, tmp_path, DEMO) as started:
        yield started.opened()


def memory(space, trace=DEMO):
    (found,) = [entry for entry in report_of(trace)["memory"] if entry["space"] == space]
    return found


def bands(window):
    return {name[5:]: int(text) for name, text in window.shown.items() if name[:5] == "band "}


def roles_at_peak(space):
    at_peak = memory(space)["at_peak"]
    return {role: n for role, n in at_peak.items() if n and role not in ("rounding", "cached")}


def length(window):
    begin, end = window.numbers("range")
    return end - begin


def rows_of(window, prefix):
    return [text for name, text in window.shown.items() if name.startswith(prefix + " ")]


def test_it_opens_at_the_peak_with_the_reports_answer(window):
    device = memory("device")
    assert int(window["allocated"]) == device["peak_allocated_bytes"]
    assert bands(window) == roles_at_peak("device")
    assert window["moment"].startswith("in forward of step 2")
    top = device["top_sites"][0]
    assert window["owner 0"] == f"{top['bytes']} image_training.py:{top['line']}"
    # Beside the cursor, that role's colour has its share of the track's height.
    _, above, _, below = map(int, window.numbers("at track device 0"))
    column = window.pixels()[above:below, int(float(window["cursor x"])) + 8]
    share = (column == SAVED_FOR_BACKWARD).all(axis=1).mean()
    assert 0.6 < share < 0.85
    assert window.quit() == 0


def test_the_wheel_zooms_about_the_pointer_and_dragging_pans(window):
    (begin, _), before = window.numbers("range"), length(window)
    spot = window.spot("track device 0", across=0.25)
    window.changing("range", "mousemove", *spot, "click", 4)
    assert length(window) == pytest.approx(0.75 * before, rel=1e-3)
    assert window.x_of(begin + before / 4) == pytest.approx(spot[0], abs=2)
    window.drag(spot, (spot[0] + 200, spot[1]), "range", button=3)
    assert window.x_of(begin + before / 4) == pytest.approx(spot[0] + 200, abs=2)
    assert "selection" not in window.shown


def test_the_keys(window):
    start = window.numbers("range")
    window.changing("range", "key", "w")
    assert length(window) < start[1] - start[0]
    begin = window.numbers("range")[0]
    assert window.changing("range", "key", "d").numbers("range")[0] > begin
    assert window.changing("range", "key", "0").numbers("range") == [0, int(window["end"])]
    peak = int(window["allocated"])
    assert int(window.changing("allocated", "key", "Right")["allocated"]) < peak
    assert int(window.changing("allocated", "key", "Left")["allocated"]) == peak
    assert "of step 3" in window.changing("moment", "key", "bracketright")["moment"]
    assert window.changing("range", "key", "p").numbers("range") == start
    assert "help" in window.changing("help", "key", "question").shown
    assert "help" not in window.changing("help", "key", "Escape").shown
    assert float(window.changing("scale", "key", "ctrl+equal")["scale"]) == 1.125


def test_each_grouping_splits_the_same_bytes(window):
    total = sum(bands(window).values())
    window.click("stack by module", "grouping")
    assert sum(bands(window).values()) == total and "blocks.*.* (GELU)" in bands(window)
    window.changing("grouping", "key", "4")
    lines = {f"image_training.py:{s['line']}": s["bytes"] for s in memory("device")["top_sites"]}
    assert bands(window) == lines


def test_a_finding_jumps_to_its_moment_where_each_slot_has_its_batch(window):
    window.click("finding pinned-rounding", "track")
    assert window["track"] == "pinned"
    assert int(window["allocated"]) == memory("pinned")["peak_allocated_bytes"]
    (loader,) = report_of(DEMO)["loaders"]
    window.click("owners by worker", "owner 0")
    slots = [
        f"{loader['batch_bytes']} worker {s['worker']}, slot {s['slot']}" for s in loader["slots"]
    ]
    assert set(slots) < set(rows_of(window, "owner")) and len(rows_of(window, "owner")) == 9
    lane = window.spot("lane worker 3, slot 1")
    window.changing("tooltip", "mousemove", window.x_of(int(window["cursor"])), lane[1])
    assert int(window["tooltip"]) == loader["batch_bytes"]


def test_blocks_are_sorted_searched_and_selected(window):
    window.click("tab Blocks", "detail")
    sizes = [int(text) for text in rows_of(window, "block")]
    assert sizes == sorted(sizes, reverse=True) and len(set(sizes)) > 1
    window.click("column requested", "block 0")
    assert int(window["block 0"]) < min(sizes)

    window.changing("typing", "key", "slash")
    window.do("type", "BATCHES", until=lambda shown: shown.get("typing") == "BATCHES")
    assert window["grouping"] == "role"
    found = [int(text) for text in rows_of(window, "block")]
    assert sum(found) == memory("device")["at_peak"]["batches"]
    window.click("row 0", "selected")
    requested, allocated, role, line, source = window["selected"].split(" ", 4)
    assert (int(requested), role, line) == (found[0], "batches", "image_training.py:62")
    assert int(allocated) >= found[0] and source.startswith("loss = model(batch.to(device")


def test_the_icicle_and_the_segments_add_up(window):
    device = memory("device")
    window.click("tab Icicle", "detail")
    assert int(window["icicle all"]) == sum(roles_at_peak("device").values())
    name = "icicle Denoiser.forward (image_training.py:37)"
    assert int(window[name]) == device["top_sites"][0]["bytes"]
    window.click(name, "selected")
    assert window.numbers(f"at {name}")[::2] == window.numbers("at icicle all")[::2]
    assert "icicle blocks" in window.click("icicle of modules", "icicle blocks").shown

    reserved, free, largest = window.click("tab Segments", "detail").numbers("segments")
    assert largest <= free == device["at_peak"]["cached"]
    assert reserved == device["peak_allocated_bytes"] + free


def test_a_dragged_range_shows_what_grew(window):
    window.changing("range", "key", "0")
    start = window.spot("track pinned", across=0.01)
    window.click("finding pinned-rounding", "track")
    peak = int(window["cursor"])
    window.changing("range", "key", "0")
    window.drag(start, (window.x_of(peak) + 2, start[1]), "selection")
    assert window["detail"] == "Growth"
    assert window["owner 0"] == f"{memory('pinned')['at_peak']['batches']} image_training.py:54"
    assert window.changing("range", "key", "f")["range"] == window["selection"]


def test_what_if_agrees_with_the_command(window):
    window.click("tab What if", "at less prefetch_factor")
    window.click("less prefetch_factor", "predicted pinned")
    window.click("more batch_size", "predicted device")
    settings = ["--set", "prefetch_factor=1", "--set", "batch_size=8"]
    predicted = json.loads(pinscope("whatif", DEMO, *settings, "--json", "-").stdout)["memory"]
    for entry in predicted:
        assert int(window[f"predicted {entry['space']}"]) == entry["peak_allocated_bytes"]


def test_a_second_trace_is_laid_over_the_first(window, tmp_path):
    def outline():
        _, above, _, below = map(int, window.numbers("at track device 0"))
        return (window.pixels()[above:below, :1100] == (0xFF, 0x9B, 0xF0)).all(axis=2).sum()

    other = traces.synthetic(tmp_path, 20_000)
    assert outline() == 0
    window.click("tab Compare", "at other trace")
    window.do("mousemove", *window.spot("other trace"), "click", 1, until=bool)
    window.do("type", "--delay", 1, other, until=bool).changing("compared device", "key", "Return")
    peaks = [memory("device", trace)["peak_allocated_bytes"] for trace in (DEMO, other)]
    assert window.numbers("compared device") == peaks
    assert outline() > 500


def test_a_microsecond_peak_is_drawn_and_hit_in_the_whole_run(display, tmp_path):
    trace = traces.synthetic(tmp_path, 400_000)
    with Window(display, tmp_path, trace) as window:
        x = float(window.opened().changing("range", "key", "0")["cursor x"])
        window.click("track device 0", "allocated", across=0.1)
        left, above, right, below = map(int, window.numbers("at track device 0"))
        plot = (window.pixels()[above:below, left:right] == ACTIVATIONS).all(axis=2)
        assert np.flatnonzero(plot.mean(axis=0) > 0.3) + left == pytest.approx([x, x + 1], abs=1)
        window.changing("allocated", "mousemove", int(x) + 2, below - 5, "click", 1)
        assert int(window["allocated"]) == memory("device", trace)["peak_allocated_bytes"]
        assert bands(window)["activations"] > traces.SPIKE


def test_of_many_ranks_the_fullest_are_shown_and_any_can_be_chosen(display, tmp_path):
    with Window(display, tmp_path, traces.synthetic(tmp_path, 1, ranks=16)) as window:
        assert window.opened()["rank"] == "15"
        few = int(window["rows"])
        window.click("tab Ranks", "at rank 0").click("rank 9", "rank")
        peaks = {
            p["rank"]: traces.main_peak(p) for p in report_of(tmp_path / "synthetic")["processes"]
        }
        assert int(window["allocated"]) == peaks[int(window["rank"])] == sorted(peaks.values())[-10]
        assert int(window.click("all ranks", "rows")["rows"]) >= few + 12 * 3


def test_an_out_of_memory_trace_opens_at_the_failure_with_its_gaps(display, tmp_path):
    sample = ROOT / "samples" / "findings" / "fragmentation.py"
    run = Bench(tmp_path, "dry-run", gpu="256MiB").run(sys.executable, sample, status=1)
    with Window(display, tmp_path, run.trace) as window:
        assert int(window.opened()["refused"]) == 150 * MIB
        window.click("finding fragmentation", "detail")
        (finding,) = [f for f in run.report["findings"] if f["id"] == "fragmentation"]
        _, free, largest = window.numbers("segments")
        assert free == finding["bytes"]
        assert largest < run.report["out_of_memory"][-1]["requested_bytes"]


def test_it_follows_a_running_job_until_something_is_clicked(display, tmp_path):
    with traces.running_job(tmp_path) as (trace, keep):
        keep(3)
        with Window(display, tmp_path, trace) as window:
            window.until(lambda shown: shown.get("allocated") == str(3 * MIB)).opened()
            window.click("owners by role", "owner 0")
            keep(5)
            window.until(lambda shown: shown["allocated"] == str(8 * MIB))
            assert "following" in window.shown and window["owner 0"] == f"{8 * MIB} other"
            assert window["largest"].endswith("torch.empty(int(line) << 20, dtype=torch.uint8))")
            window.click("track cpu", "following", across=0.01)
            assert window["allocated"] == "0"
            keep(1)
            window.do("key", "l", until=lambda shown: shown["allocated"] == str(9 * MIB))
            window.changing("following", "key", "l")
            keep(0)
            window.until(lambda shown: "badge the job has ended; Follow shows the rest" in shown)
            window.click("follow", "at follow")
            assert window["allocated"] == str(9 * MIB)


def test_in_a_narrow_window_a_selection_opens_the_blocks_card(display, tmp_path):
    with Window(display, tmp_path, DEMO, "--size", "900x700") as window:
        assert "largest" not in window.opened().shown
        window.click("row 0", "selected")
        assert window["detail"] == "Block" and window["selected"].endswith("x = x + block(x)")


def test_a_display_without_opengl_is_named(tmp_path):
    with display_in(tmp_path, "-extension", "GLX") as (name, _):
        done = pinscope("view", DEMO, env={"DISPLAY": name})
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "has no OpenGL" in done.stderr and "--html" in done.stderr
