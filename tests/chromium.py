"""Drives a headless Chromium over its DevTools pipe. It can reach no host but 127.0.0.1."""

import base64
import contextlib
import fcntl
import itertools
import json
import os
import select
import shutil
import signal
import tempfile
import time

PATIENCE_S = 90
FLAGS = [
    "--headless",
    "--no-sandbox",  # which root, as in a CI container, cannot have
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
    "--window-size=1200,900",
]


class Browser:
    def __init__(self, commands, replies):
        self.commands, self.replies = commands, replies
        self.unread = b""
        self.ids = itertools.count(1)
        self.events = []

    def call(self, method, session=None, **params):
        request = {"id": next(self.ids), "method": method, "params": params}
        if session:
            request["sessionId"] = session
        self.commands.write(json.dumps(request).encode() + b"\0")
        self.commands.flush()
        while (message := self.receive()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE_S)[0], "Chromium is silent"
            block = self.replies.read(1 << 20)
            assert block, "Chromium has quit"
            self.unread += block
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def open(self, url):
        """A new tab, once it has loaded the page."""
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        page = Page(self, self.call("Target.attachToTarget", targetId=target, flatten=True))
        for domain in ("Runtime", "Log", "Network"):
            page.call(f"{domain}.enable")
        page.call("Page.navigate", url=url)
        page.wait_for("location.href != 'about:blank' && document.readyState == 'complete'")
        return page


class Page:
    def __init__(self, browser, attachment):
        self.browser, self.session = browser, attachment["sessionId"]

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def evaluate(self, script):
        """The value of the script, or of the promise that it gives."""
        reply = self.call(
            "Runtime.evaluate",
            expression=script,
            awaitPromise=True,
            returnByValue=True,
            userGesture=True,
        )
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def wait_for(self, script):
        """The script's first true value."""
        deadline = time.monotonic() + PATIENCE_S
        while not (value := self.evaluate(script)):
            assert time.monotonic() < deadline, f"still false: {script}"
            time.sleep(0.05)
        return value

    def events(self, method):
        self.evaluate("0")  # collects those that are waiting
        ours = (event for event in self.browser.events if event.get("sessionId") == self.session)
        return [event["params"] for event in ours if event.get("method") == method]

    def errors(self):
        """Uncaught exceptions, failed loads and refusals of the content security policy."""
        logged = [event["entry"] for event in self.events("Log.entryAdded")]
        return self.events("Runtime.exceptionThrown") + [e for e in logged if e["level"] == "error"]

    def requests(self):
        """Every URL that the page has asked for."""
        return [event["request"]["url"] for event in self.events("Network.requestWillBeSent")]

    def screenshot(self):
        """A PNG file's bytes."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextlib.contextmanager
def launch():
    names = "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "these tests need Chromium; 'make test-browser' installs it"
    with contextlib.ExitStack() as stack:
        profile = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        (its_input, commands), (replies, its_output) = os.pipe(), os.pipe()
        # It reads descriptor 3 and writes 4, which either end may happen to be now.
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (its_input, its_output)]
        pid = os.posix_spawn(
            program,
            [program, *FLAGS, f"--user-data-dir={profile}"],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, ends[0], 3), (os.POSIX_SPAWN_DUP2, ends[1], 4)],
            setpgroup=0,
        )
        stack.callback(os.waitpid, pid, 0)
        stack.callback(os.killpg, pid, signal.SIGKILL)
        for end in (*ends, its_input, its_output):
            os.close(end)
        yield Browser(
            stack.enter_context(open(commands, "wb")),
            stack.enter_context(open(replies, "rb", buffering=0)),
        )
