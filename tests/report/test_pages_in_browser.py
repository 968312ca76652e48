"""Saved pages in headless Chromium. No test may see a request, or an error in the console."""

import shutil

import numpy as np
import pytest
from acausal.components import blocks
from helpers import rc
from pages import ODD, gappy_data, heater, heating, odd_run
from pytest import approx

import acausal as ac

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PANELS = "#chosen-plots .panel"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    page, faults, file = browser.new_page(), [], tmp_path / "page.html"
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    own = file.as_uri(), "blob:", "data:"
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))

    def open_page(subject, *names):
        subject.save(file, *names)
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert faults == []


def plotted(page, panels=PANELS):
    """By name, the times and values that plotly has been given."""
    script = "all => all.flatMap(plot => plot.data.map(trace => [trace.name, trace.x, trace.y]))"
    return {name: np.array(xy) for name, *xy in page.eval_on_selector_all(panels, script)}


def ranges(page, axis):
    return page.eval_on_selector_all(PANELS, f"all => all.map(p => p._fullLayout.{axis}.range)")


def point_at(page, share):
    """Moves the mouse this far along the first panel."""
    area = page.locator(f"{PANELS} .nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2, steps=4)


def test_search_select_and_zoom(opened):
    result = ac.simulate(rc(v=10), 5)
    page = opened(result)
    assert list(plotted(page)) == ["c.v"]

    page.fill("#search", "R.*.I")
    assert page.locator("#variables .name").all_text_contents() == ["r.p.i", "r.n.i"]
    page.check("#variables input[value='r.n.i']")
    assert list(plotted(page)) == ["c.v", "r.n.i"]
    for name, values in plotted(page).items():
        assert np.array_equal(values, [result.t, result[name]])

    point_at(page, 0.2)
    page.mouse.down()
    point_at(page, 0.4)
    page.mouse.up()
    page.wait_for_selector(f"{PANELS}:last-child .xtick:has-text('1.4')")
    assert ranges(page, "xaxis") == [approx([1, 2], abs=0.02)] * 2
    assert ranges(page, "yaxis")[1] == approx([-10 * np.exp(-1), -10 * np.exp(-2)], abs=0.25)
    page.click("#reset")
    assert ranges(page, "xaxis") == [[0, 5]] * 2
    page.click("#reset")  # now it changes nothing
    assert ranges(page, "yaxis") == [approx([0, 10], abs=0.7), approx([-10, 0], abs=0.7)]
    page.check("#logarithmic")
    assert ranges(page, "xaxis") == [approx(np.log10([0.01, 5]))] * 2

    page.press("#search", "Enter")
    assert list(plotted(page)) == ["r.p.i", "r.n.i"]
    point_at(page, 0.5)
    with page.expect_download() as download:
        page.click(f"{PANELS} .modebar-btn[data-title*='Download']")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
    page.click("#clear")
    assert plotted(page) == {}


def test_odd_texts_stay_text(opened):
    odd = f"part[{ODD}]"
    page = opened(odd_run(), "part[*].x")
    assert (page.title(), page.text_content("h1")) == (f"{ODD} · Simulation", ODD)
    assert page.locator(".legendtext").all_text_contents() == [f"{odd}.x", "part[plain].x"]
    assert any("</script><!--" in t for t in page.locator("#diagram text").all_text_contents())
    point_at(page, 1 / 3)
    labels = page.locator(".hoverlayer .legendtext")
    labels.first.wait_for()
    assert {f"{odd}.x : 0.25", f"event : {odd}"} <= set(labels.all_text_contents())

    page.fill("#search", "<b>x</b>&lt;")
    page.click("#plot-matches")
    assert page.text_content("#chosen-values td") == f"{odd}.x"
    assert page.text_content(f"{PANELS} .ytitle").endswith("&lt;%{y}$a$'\"Ω😀].x")
    assert page.locator("b, tspan[style*=bold]").count() == 0


def test_values_that_are_not_finite_leave_gaps(opened, tmp_path):
    page = opened(gappy_data(tmp_path), "root", "inverse", "rare")
    low, high = ranges(page, "yaxis")[0]
    assert -50 < low < -40 and 40 < high < 50
    lines = page.locator(f"{PANELS} .trace").evaluate_all(
        "all => all.map(trace => trace.querySelectorAll('.js-line').length)"
    )
    assert lines[:2] == [1, 2]
    assert page.locator(f"{PANELS} .point").count() == 3
    assert "not drawn: 40" in page.text_content("#chosen-values")


def test_a_fit_in_a_narrow_window(opened):
    tests = [heating(10 + k, k, ODD) for k in range(5)]
    fit = ac.fit(heater(), tests, estimate={"sink.R": 1, "case.C": 100})
    page = opened(fit)
    page.click("#overlays details:last-child summary")
    page.wait_for_selector("#overlays details:last-child .panel:nth-of-type(2) .trace")
    drawn = plotted(page, "#overlays details:last-child .panel")
    np.testing.assert_array_equal(drawn["measured"], [tests[4].t, tests[4].measured["case.T"]])
    np.testing.assert_array_equal(drawn["model"][1], fit.runs[4]["case.T"])
    np.testing.assert_array_equal(drawn["measured − model"][1], fit.residuals[4]["case.T"])

    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_a_table_is_searched(opened):
    m = rc()
    m.spares = [type(m.r)(R=k + 1) for k in range(5)]
    for spare in m.spares:
        m.connect(spare.p, m.c.p)
        m.connect(spare.n, m.c.n)
    page = opened(ac.simulate(m, 1))
    page.fill("#parameters input", "spares[3] ohm")
    cells = page.locator("#parameters tbody tr:visible td").all_text_contents()
    assert cells[:3] == ["spares[3].R", "4", "ohm"]
    assert page.locator("#parameters tbody tr:visible").count() == 1


def test_frequent_events_hide_neither_rare_ones_nor_the_curve(opened):
    m = ac.System("sampled")
    m.lag = blocks.FirstOrder(T=0.1, u=blocks.Step(height=1, start_time=0.2025))
    m.hold = blocks.ZeroOrderHold(sample_period=0.005, u=m.lag.y)
    page = opened(ac.simulate(m, 1), "lag.y")
    script = "plot => plot.data.slice(1).map(trace => [trace.x.length, trace.y[0]])"
    (ticks, upper), (marks, lower) = page.eval_on_selector(PANELS, script)
    low, high = ranges(page, "yaxis")[0]
    assert ticks >= 200 and marks == 1
    assert (1 - low) / (high - low) + 0.04 < lower < upper - 0.04


def test_the_table_has_the_peaks_that_a_curve_misses(opened):
    """Every output time falls on a zero of the sine."""
    page = opened(ac.simulate(blocks.Sine(amplitude=3, f=50), 1, times=51), "y")
    cells = page.locator("#chosen-values td").all_text_contents()
    assert [float(text) for text in cells[2:4]] == approx([-3, 3], rel=1e-5)
    assert "misses a peak" in cells[-1]
