"""The page in headless Chromium, with the network off, used as a reader would use it."""

import re
import shutil
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

import riskframe as rf
from riskframe.report.document import cell
from tests.report.support import BACKTEST, MODEL, SCRIPT, STRESS, TICKERS

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

#: For each chart: its caption, its axes' titles, how many marks it has, and all its text.
CHARTS = """() => [...document.querySelectorAll("figure")].map((figure) => ({
  title: figure.querySelector("h5").textContent,
  note: figure.querySelector("figcaption p").textContent,
  units: [...figure.querySelectorAll("text[class$=title], .cbtitle text")].map(e => e.textContent),
  marks: figure.querySelectorAll(
    ".cartesianlayer :is(path.js-line[d*=M], path.point, .point path, .hm image)").length,
  words: [...figure.querySelectorAll("svg text")].map((text) => text.textContent),
}))"""
#: The text that is under 12 pixels, and the elements that could be scrolled sideways or stick out.
TOO_SMALL_OR_WIDE = """() => {
  const shown = [...document.querySelectorAll("nav *, main *")].filter((e) => e.checkVisibility());
  const hasText = (e) => [...e.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const small = (e) => hasText(e) && parseFloat(getComputedStyle(e).fontSize) < 12;
  const wide = (e) => !e.closest(".chart") && (e.getBoundingClientRect().right > 390.5
    || (getComputedStyle(e).overflowX === "auto" && e.scrollWidth > e.clientWidth));
  return shown.filter((e) => small(e) || wide(e)).map((e) => e.outerHTML.slice(0, 120));
}"""
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def visit():
    """Opens a file, and in the end fails on any complaint of the browser or any request."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    trouble, requests = [], []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)

        def visit(file, **device):
            page = browser.new_context(offline=True, **device).new_page()
            page.set_default_timeout(60_000)
            page.on("console", lambda message: trouble.append(message.text))
            page.on("pageerror", lambda error: trouble.append(str(error)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(file.as_uri())
            return page

        yield visit
        browser.close()
    assert trouble == []
    assert [url for url in requests if not re.match(r"data:|blob:|file:.*\.html$", url)] == []


@pytest.fixture(scope="module")
def unfolded(visit, awkward):
    return unfold(visit(awkward.path / "report.html"))


@pytest.fixture(scope="module")
def large(visit, broad):
    return visit(broad.path / "report.html")


def unfold(page):
    if not page.locator(".unfold").is_visible():
        page.get_by_role("button", name="Contents").click()
    page.get_by_role("button", name="Unfold everything").click()
    page.wait_for_function(
        "[...document.querySelectorAll('.chart')].every((chart) => chart.dataset.width)"
    )
    page.wait_for_selector("body[data-drawn]")
    return page


def drawn_charts(page):
    charts = page.evaluate(CHARTS)
    for chart in charts:
        assert chart["marks"] and chart["title"] and chart["note"] and any(chart["units"]), chart
    return charts


def downloaded(link):
    with link.page.expect_download() as download:
        link.click()
    return pd.read_csv(download.value.path(), index_col=0, encoding="utf-8-sig")


def found_row(page, name):
    """The cells of the row that a search or a link marked, once it is that name's and in view."""
    page.wait_for_function(
        """(name) => [...document.querySelectorAll("tr.found")].some((row) => {
          const { top, bottom } = row.getBoundingClientRect();
          return row.cells[0].textContent === name && top >= 0 && bottom <= innerHeight + 1;
        })""",
        arg=name,
    )
    cells = page.locator("tr.found").filter(has_text=name).first.locator("td")
    return {one.get_attribute("data-label"): one.text_content() for one in cells.all()}


def test_an_asset_is_found_by_search(large, broad):
    table = rf.report.asset_table(broad.models["m"])
    calm = table.iloc[-7]
    assert large.locator("#table-assets-m td", has_text=calm.name).count() == 0
    large.get_by_label("Find an asset").fill(calm.name.lower())
    large.keyboard.press("Enter")
    row = found_row(large, calm.name)
    assert row["Volatility"] == cell(calm["volatility"], ".1%")
    assert (row["Beta"], row["Closest relative"]) == (cell(calm["beta"], ".2f"), calm["closest"])

    large.locator("tr.found").get_by_role("link", name=calm["closest"], exact=True).click()
    found_row(large, calm["closest"])
    large.get_by_label("Search: Every asset").fill("no such thing")
    large.get_by_text("Nothing matches.").wait_for()


def test_a_table_sorts_all_its_rows_and_shows_more(large, broad):
    betas = rf.report.asset_table(broad.models["m"])["beta"].sort_values()
    box = large.locator("#table-assets-m")
    box.get_by_role("searchbox").fill("")
    for order, expected in ("descending", betas[::-1]), ("ascending", betas):
        box.locator("th", has_text="Beta").click()
        box.locator(f"th[aria-sort={order}]").wait_for()
        shown = box.locator("td[data-label=Beta]").all_text_contents()
        assert shown == [cell(beta, ".2f") for beta in expected[:10]]
    box.get_by_role("button", name="Show more").click()
    box.get_by_text("The first 60 of 2,500 rows.").wait_for()


def test_a_stress_leads_to_all_its_contributors(large, broad):
    large.locator(".answers").get_by_role("link", name="Fall").click()
    stress, stored = large.locator("#stress-fall"), broad.stresses["fund"].sel(stress="Fall")
    box = stress.locator(".table", has_text="Loss by position")
    losses, expected = (
        downloaded(box.get_by_role("link", name="CSV"))["loss"],
        stored["position_loss"].to_series(),
    )
    assert len(losses) == len(expected) == 2500
    np.testing.assert_allclose(losses[expected.index], expected, rtol=1e-9)
    assert losses.sum() == pytest.approx(float(stored["loss"]))

    box = stress.locator(".table", has_text="Loss by factor")
    by_factor = downloaded(box.get_by_role("link", name="CSV"))["loss"]
    assert by_factor.sum() == pytest.approx(float(stored["loss"]))
    box.get_by_role("link", name="F1: market").click()
    assert found_row(large, "F1: market")["Assets long"] == "100%"


def test_a_link_unfolds_its_target_and_back_returns(visit, awkward):
    page = visit(awkward.path / "report.html")
    addresses = page.eval_on_selector_all("a[href^='#']", "all => all.map((a) => a.hash.slice(1))")
    anchors = page.eval_on_selector_all("[id]", "all => all.map((element) => element.id)")
    assert len(set(anchors)) == len(anchors)
    assert {address.split(":")[0] for address in addresses} <= set(anchors)

    best = awkward.tables["leaderboard"].index[0]
    runner_up = awkward.tables["leaderboard"].index[1]
    for name in best, runner_up:
        page.locator(".answers").get_by_role("link", name=name, exact=True).first.click()
        target = page.locator(page.evaluate("location.hash"))
        assert name in target.locator("h3, h4").first.text_content()
        assert target.locator(".lead").first.is_visible() and 0 <= target.bounding_box()["y"] < 100
        assert page.locator("nav").bounding_box()["y"] == 0
        page.go_back()
        page.wait_for_function("scrollY < 300")

    for kind in "factors", "assets":
        link = page.locator(f"main a[href^='#table-{kind}']:visible").last
        name = unquote(link.get_attribute("href").split(":", 1)[1])
        link.click()
        found_row(page, name)
    page.reload()
    found_row(page, name)
    typed = "5% A+B&C"
    page.evaluate("(name) => (location.hash = `${location.hash.split(':')[0]}:${name}`)", typed)
    page.wait_for_function(
        "(name) => [...document.querySelectorAll('input')].some((box) => box.value === name)",
        arg=typed,
    )
    page.close()


def test_every_chart_gives_its_numbers(unfolded, awkward):
    unfolded.eval_on_selector_all("button.numbers", "all => all.forEach((one) => one.click())")
    firsts = unfolded.eval_on_selector_all(
        "figure",
        "all => all.map((one) => [...one.querySelectorAll('th')].map((th) => th.innerText))",
    )
    for headings in firsts:
        assert len(headings) > 1 and all(headings) and len(set(headings)) == len(headings), headings
    figure = unfolded.locator("figure", has_text="Value of each backtest")
    table = downloaded(figure.get_by_role("button", name="CSV"))
    for label, name in ("2", "2"), (f"'{BACKTEST}", BACKTEST):
        nav = awkward.backtests[name]["nav"].to_series()
        np.testing.assert_allclose(table[label], nav, rtol=1e-6)
        assert table.index.tolist() == nav.index.strftime("%Y-%m-%d").tolist()
    assert unfolded.evaluate("window.ran") is None
    unfolded.eval_on_selector_all("button.numbers", "all => all.forEach((one) => one.click())")


def test_on_a_phone_it_is_one_readable_column_that_scrolls_by_touch(visit, awkward):
    page = unfold(visit(awkward.path / "report.html", **PHONE))
    page.eval_on_selector_all("button.numbers", "all => all.forEach((one) => one.click())")
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [390, 390]
    assert page.evaluate(TOO_SMALL_OR_WIDE) == []

    chart = page.locator("[aria-label='Value of each backtest']")
    chart.evaluate("(chart) => chart.scrollIntoView({ block: 'center' })")
    ranges = "(chart) => [chart.layout.xaxis.range, chart.layout.yaxis.range]"
    before, drawn = page.evaluate("scrollY"), chart.evaluate(ranges)
    touch = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 8]):
        points = [{"x": 220 - 3 * step, "y": 500 - 20 * step}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"scrollY > {before + 100}", timeout=20_000)
    assert chart.evaluate(ranges) == drawn
    page.close()


def test_paper_has_the_folded_charts_too(large):
    undrawn = ".chart:not([data-width])"
    large.wait_for_selector("body[data-drawn]")
    folded = large.locator("details:not([open])").count()
    assert large.locator(undrawn).count() > 0
    pages = len(re.findall(rb"/Type\s*/Page\b", large.pdf(format="A4")))
    assert large.locator(undrawn).count() == 0 and 3 < pages < 20
    assert large.locator("details:not([open])").count() == folded


def test_labels_stay_text_in_the_page_and_its_charts(unfolded, awkward):
    page = unfolded
    charts = drawn_charts(page)
    assert page.evaluate("window.ran") is None
    assert page.title() == page.locator("h1").text_content() == SCRIPT
    assert page.locator("main :is(img, script, b, i, u, s), svg.main-svg a").count() == 0

    def words(title):
        return next(set(chart["words"]) for chart in charts if chart["title"].startswith(title))

    assert words("Loadings on") >= set(TICKERS) - {"=1+1"}  # which has left the market
    assert words("Residuals") >= set(TICKERS[1:])
    held = page.locator(".table", has_text="Loss by position").first.locator("td a")
    assert set(held.all_text_contents()) == {"<script>", "0700", "700", "<b>B</b>"}
    assert words("Loss in each stress") >= {STRESS, "2008"}
    assert words("Were the forecasts") >= {MODEL, "1"}
    assert words("Value of each") >= {"=SUM(A1)", "2"}
    assert "<b>d</b>" in words("Recovery of each factor")
    figures = {chart["title"][:8] for chart in charts}
    assert figures >= {f"Figure {number}" for number in range(1, 9)}
