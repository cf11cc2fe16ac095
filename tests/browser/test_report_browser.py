"""report.html, in Chromium."""

import pytest
from validate_support import HOSTILE, make_report

# The least contrast, as WCAG defines it, between any text and the page.
CONTRAST = """(() => {
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((value) => value / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const paper = light(getComputedStyle(document.body).backgroundColor);
  const inks = [...document.querySelectorAll("h1, p, b, a, td, th, pre, text, figcaption")]
    .map((e) => light(getComputedStyle(e)[e.tagName == "text" ? "fill" : "color"]));
  return [paper, Math.min(...inks.map((ink) => Math.max(ink / paper, paper / ink)))];
})()"""

# The labels that overlap another, or stick out of their plot.
CROWDED = """[...document.querySelectorAll("svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect(), labels = [...svg.querySelectorAll("text")];
  const boxes = labels.map((label) => label.getBoundingClientRect());
  return labels.filter((label, i) => {
    const a = boxes[i];
    return label.textContent && (a.left < frame.left || a.right > frame.right ||
      a.bottom > frame.bottom || boxes.some((b, j) => i != j && a.left < b.right &&
        b.left < a.right && a.top < b.bottom && b.top < a.bottom));
  }).map((label) => label.textContent);
})"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    return (folder / "kassay-report/report.html").as_uri(), make_report(folder)


def texts(page, selector):
    return page.evaluate(f"[...document.querySelectorAll('{selector}')].map((e) => e.textContent)")


def test_the_verdict_comes_first_and_nothing_is_fetched(browser, made):
    page = browser.open(made[0])
    assert page.evaluate("document.body.innerText").split()[:5] == [
        "FAIL",
        "1",
        "of",
        "3",
        "kernels",
    ]
    assert [url for url in page.requests() if not url.startswith("data:")] == [made[0]]
    assert page.errors() == []


def test_a_hostile_name_stays_text(browser, made):
    page = browser.open(made[0])
    assert texts(page, ".name") == [HOSTILE.replace("\x1b", "\\x1b"), "broken", "fast"]
    assert texts(page, "script") == []


def test_the_error_map_shows_every_cell(browser, made):
    cells = made[1]["kernels"][1]["check"]["failures"][0]["map"]
    page = browser.open(made[0])
    for kind, letter in ("right", "."), ("unwritten", "?"):
        width = page.evaluate(f"""[...document.querySelectorAll(".map div .{kind}")]
            .reduce((total, run) => total + run.offsetWidth / run.offsetHeight, 0)""")
        assert width == cells.count(letter) > 0


def test_a_link_unfolds_its_kernel(browser, made):
    page = browser.open(made[0])
    page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = false))")
    page.evaluate("[...document.links].find((link) => link.textContent == 'fast').click()")
    page.wait_for("document.querySelector('details[open]')?.tagName")
    assert texts(page, "details[open] .name") == ["fast"]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 1200), ("dark", 400)])
def test_it_can_be_read(browser, made, scheme, width):
    page = browser.open(made[0])
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    page.call("Emulation.setEmulatedMedia", features=features)
    screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    page.call("Emulation.setDeviceMetricsOverride", **screen)
    paper, contrast = page.evaluate(CONTRAST)
    assert (paper > 0.5) == (scheme == "light") and contrast >= 4.5
    assert len(texts(page, "svg > title")) == 4 and page.evaluate(CROWDED) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
