"""`pinscope report --html`, in headless Chromium."""

import shutil
import sys
from contextlib import contextmanager

import pytest
import traces
from bench import pinscope, report_of
from traces import DEMO

BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
NAMES_WIDTH = 220
HOSTILE = "<img src=x onerror=alert(1)></script><!--'\"&amp;{}%s##\x1b[2J\u202e"
SHOWN = HOSTILE.replace("\x1b", "?").replace("\u202e", "?")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not path:
        pytest.skip("needs Chromium; tools/install_test_programs.sh installs it")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def page_of(browser, folder, trace, **options):
    """Fails on any error, dialog or request that the page makes."""
    file = folder / "report.html"
    done = pinscope("report", trace, "--html", file)
    assert (done.returncode, done.stderr) == (0, "") and file.stat().st_size < 5_000_000
    page = browser.new_page(viewport={"width": 1300, "height": 1000}, offline=True, **options)
    events = []
    for kind in ("pageerror", "console", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: events.append(request.url))
    page.goto(file.as_uri())
    yield page
    page.close()
    assert events == [file.as_uri()]


def view_of(page):
    return [float(page.get_attribute("#range", f"data-{n}")) for n in ("begin", "end", "cursor")]


def spot(page, time, y):
    page.locator("#timeline").evaluate("section => section.scrollIntoView()")
    box = page.locator("#chart").bounding_box()
    begin, end, _ = view_of(page)
    across = (box["width"] - NAMES_WIDTH) * (time - begin) / (end - begin)
    return box["x"] + NAMES_WIDTH + across, box["y"] + y


def bytes_at_cursor(page, y):
    page.mouse.move(*spot(page, view_of(page)[2], y))
    return int(page.get_attribute("#tooltip b", "data-bytes"))


def sizes_in(page, table):
    titles = page.locator(f"{table} td[title]").evaluate_all("cells => cells.map(c => c.title)")
    return [int(title.split()[0]) for title in titles]


def test_its_tables_are_the_reports_and_need_no_script(browser, tmp_path):
    report = report_of(DEMO)
    device = report["memory"][0]
    with page_of(browser, tmp_path, DEMO, java_script_enabled=False) as page:
        for finding in report["findings"]:
            assert finding["message"] in page.inner_text("#findings")
        assert page.inner_text(".slots").count("34.9 MiB in 64.0 MiB") == 9
        assert sum(sizes_in(page, "#device .roles")) == device["peak_allocated_bytes"]
        assert sizes_in(page, "#device .lines") == [site["bytes"] for site in device["top_sites"]]
        assert sum(sizes_in(page, "#saved .modules")) == report["autograd"]["peak_saved_bytes"]
        assert "x = x + block(x)" in page.inner_text("#device .lines")


def test_the_timeline_has_tooltips_zooms_regroups_and_jumps(browser, tmp_path):
    device, pinned, *_ = report_of(DEMO)["memory"]
    with page_of(browser, tmp_path, DEMO) as page:
        assert bytes_at_cursor(page, 150) == device["peak_allocated_bytes"]
        assert "saved_for_backward\t976.9 MiB" in page.inner_text("#tooltip")
        page.click("[data-grouping='3']")
        bytes_at_cursor(page, 150)
        assert "image_training.py:37\t976.8 MiB" in page.inner_text("#tooltip")

        page.click("#whole")
        _, end, _ = view_of(page)
        assert bytes_at_cursor(page, 150) == device["peak_allocated_bytes"]
        page.mouse.move(*spot(page, end / 4, 150))
        page.mouse.down()
        page.mouse.move(*spot(page, end / 2, 150))
        page.mouse.up()
        assert view_of(page)[:2] == pytest.approx([end / 4, end / 2], rel=0.01)
        page.keyboard.press("w")
        assert view_of(page)[1] - view_of(page)[0] == pytest.approx(end * 3 / 16, rel=0.02)

        page.click("[data-finding='0']")
        assert page.inner_text("#legend b") == "pinned"
        assert bytes_at_cursor(page, 330) == pinned["peak_allocated_bytes"]


def test_a_long_trace_with_long_names_fits_and_keeps_its_thin_peak(browser, tmp_path):
    trace = traces.synthetic(tmp_path, 2_000_000, ranks=8, name="<&>" * 600)
    with page_of(browser, tmp_path, trace) as page:
        assert (tmp_path / "report.html").stat().st_size > 3_000_000
        page.click("#whole")
        page.set_viewport_size({"width": 1300, "height": 1400})
        assert bytes_at_cursor(page, 68 + 7 * 96 + 50) == traces.main_peak(report_of(trace))


def test_a_jobs_names_stay_text(browser, tmp_path, cpu):
    script = tmp_path / "<b onclick=alert(1)>&lt;.py"
    script.write_text(
        "import torch\n"
        f"name = {HOSTILE!r}\n"
        "layer = type(name, (torch.nn.Linear,), {})(512, 512)\n"
        "model = torch.nn.Sequential()\n"
        "model.add_module(name, layer)\n"
        "data = type(name, (list,), {})(torch.ones(4096, 512))\n"
        "for batch in torch.utils.data.DataLoader(data, batch_size=2048):\n"
        "    model(batch).exp().sum().backward()  # </code><script>alert(1)</script>\n"
    )
    run = cpu.run(sys.executable, script, HOSTILE + "\udcff")
    with page_of(browser, tmp_path, run.trace) as page:
        assert page.locator("img, [onclick], [onerror]").count() == 0
        assert page.locator("script").count() == 2
        assert SHOWN in page.inner_text("#loaders h3")
        assert SHOWN in page.inner_text("#cpu .modules")
        assert "</code><script>alert(1)</script>" in page.inner_text("#cpu .lines")
        page.click("[data-grouping='1']")
        assert SHOWN in page.inner_text("#legend")
        assert page.locator("img").count() == 0
    assert pinscope("view", run.trace, "--screenshot", tmp_path / "a.png").returncode == 0


@pytest.mark.parametrize("kind", traces.EVERY_KIND)
def test_every_kind_of_trace_opens(browser, tmp_path, kind):
    trace = traces.EVERY_KIND[kind](tmp_path)
    peak = traces.main_peak(report_of(trace))
    with page_of(browser, tmp_path, trace) as page:
        assert sum(sizes_in(page, "#device .roles")) == (peak or 0)
        assert ("cut short" in page.inner_text("header")) == (kind == "killed")
        assert peak is None or page.inner_text("#legend b").startswith("device")


def test_it_goes_to_standard_output_and_never_over_its_input(tmp_path):
    assert pinscope("report", DEMO, "--html", "-").stdout.startswith("<!doctype html>")
    snapshot = traces.imported(tmp_path)
    before = snapshot.read_bytes()
    for words in (["--html", snapshot], ["--html", "-", "--json", "-"]):
        done = pinscope("report", snapshot, *words)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert snapshot.read_bytes() == before
