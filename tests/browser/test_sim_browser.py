"""The watch page and the trace, in Chromium."""

import functools
import http.server
import json
import threading

import pytest
from support import run
from vliw_support import EXAMPLES, SMALL, save, starter, watching

MEMORY = "--memory", EXAMPLES / "vectors.json"

# The model behind the Performance panel of DevTools.
LOAD_TRACE = """(async (trace) => {
  const { TraceModel } = await import("./models/trace/trace.js");
  const model = TraceModel.Model.createWithAllHandlers();
  await model.parse(trace.traceEvents);
  const parsed = model.parsedTrace();
  const tracks = {};
  for (const process of (parsed.data ?? parsed).Renderer.processes.values())
    for (const thread of process.threads.values())
      tracks[thread.name] = thread.entries.filter((event) => event.ph == "X").length;
  return tracks;
})"""

# Does what Perfetto's documentation says that its UI does.
VIEWER = """<script>
addEventListener("message", ({ data, source }) => {
  if (data === "PING") return source.postMessage("PONG", "*");
  const trace = JSON.parse(new TextDecoder().decode(data.perfetto.buffer));
  source.postMessage({ title: data.perfetto.title, events: trace.traceEvents.length }, "*");
});
</script>"""


def text(name):
    return f"document.getElementById('{name}').textContent"


def bar_heights(page, row):
    """The painted pixels of one engine's row, at the middle of each ninth of the chart."""
    return page.evaluate(f"""Array.from({{ length: 9 }}, (_, i) => {{
      const x = LABEL_WIDTH + (plotWidth() * (i + 0.5)) / 9, y = {row} * (ROW_HEIGHT + GAP);
      const {{ data }} = chart.getContext("2d").getImageData(x, y, 1, ROW_HEIGHT);
      return data.filter((value, at) => at % 4 == 2 && value > data[at - 2] + 99).length;
    }})""")


def test_devtools_loads_a_trace(browser, tmp_path):
    trace = tmp_path / "trace.json"
    run("sim", "test", save(tmp_path, "p.json", starter(*SMALL)), *SMALL, "--trace", trace)
    page = browser.open("devtools://devtools/bundled/trace_app.html")
    tracks = page.evaluate(f"{LOAD_TRACE}({trace.read_text()})")
    assert (tracks["alu-0"], tracks["store-0"], tracks["flow-0"]) == (29 * 40, 80, 82)
    assert tracks["tmp_node_val"] == 40 and tracks["critical path"] > 100


def test_the_page_draws_and_follows_the_file(browser, tmp_path):
    program = json.loads((EXAMPLES / "vector_add.json").read_text())
    path = save(tmp_path, "<!--<script>.json", program)
    with watching(path, *MEMORY) as port:
        page = browser.open(f"http://127.0.0.1:{port}/")
        assert page.evaluate(text("headline")) == "9 cycles"
        assert page.evaluate(text("setting")) == str(path)
        assert bar_heights(page, 2) == [56, 56, 28, 56, 0, 0, 56, 0, 0]

        name = "</script><img src=x onerror=alert(1)>"
        program["scratch_map"]["40"] = [name, 1]
        program["instrs"].append({"alu": [["//", 0, 0, 40]]})
        save(tmp_path, path.name, program)
        page.wait_for(text("problem") + ".includes('division by zero')")
        for shown in (page, browser.open(f"http://127.0.0.1:{port}/")):
            assert name in shown.evaluate(text("problem"))
            assert shown.evaluate("document.images.length") == 0 and not shown.errors()
        assert all(
            url.startswith((f"http://127.0.0.1:{port}/", "data:")) for url in page.requests()
        )
    page.wait_for(text("connection") + ".includes('stopped')")


def test_dragging_zooms(browser):
    with watching(EXAMPLES / "vector_add.json", *MEMORY) as port:
        page = browser.open(f"http://127.0.0.1:{port}/")
        box = page.evaluate("chart.getBoundingClientRect().toJSON()")
        for kind, share in (("mousePressed", 0.1), ("mouseReleased", 0.35)):
            place = {"x": box["x"] + share * box["width"], "y": box["y"] + 9}
            page.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        assert bar_heights(page, 2) == [56] * 6 + [28] * 3


@pytest.fixture
def viewer(tmp_path):
    (tmp_path / "index.html").write_text(VIEWER)
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_button_hands_the_trace_to_the_viewer(browser, viewer):
    with watching(EXAMPLES / "vector_add.json", *MEMORY) as port:
        page = browser.open(f"http://127.0.0.1:{port}/")
        assert page.evaluate("perfetto.dataset.origin") == "https://ui.perfetto.dev"
        page.evaluate(f"""perfetto.dataset.origin = "{viewer}";
          addEventListener("message", ({{ data }}) => {{ if (data.title) window.got = data; }});
          perfetto.click()""")
        got = page.wait_for("window.got")
        assert got["title"].endswith("vector_add.json") and got["events"] > 100
