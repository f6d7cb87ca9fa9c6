"""Drives headless Chromium through chromedriver, in the WebDriver protocol."""

import http.client
import json
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from harness import TIMEOUT
from outside_programs import find_program, serving

# WebDriver's codes. Control stays down until the end of what is typed.
TAB, ENTER, CONTROL, ESCAPE = "\ue004", "\ue007", "\ue009", "\ue00c"

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--window-size=1280,1000",
    # These keep it to loopback.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    """One tab. Elements are named by CSS selectors."""

    def __init__(self, port: int, options: dict[str, Any]) -> None:
        self.port = port
        self.session = "/session"
        capabilities = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}}
        self.session += "/" + self.call("", capabilities={"alwaysMatch": capabilities})["sessionId"]

    def call(self, path: str, method: str = "POST", **body: Any) -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=2 * TIMEOUT)) as connection:
            connection.request(method, self.session + path, json.dumps(body) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value["message"]
        return value

    def open(self, url: str) -> None:
        self.call("/url", url=url)

    def evaluate(self, expression: str, *arguments: object) -> Any:
        return self.call("/execute/sync", script=f"return {expression}", args=arguments)

    def texts(self, selector: str) -> list[str]:
        """Of the elements that show."""
        shown = "[...document.querySelectorAll(arguments[0])].filter(node => node.checkVisibility())"
        return self.evaluate(f"{shown}.map(node => node.innerText)", selector)

    def await_text(self, selector: str, part: str) -> str:
        """The text of the first element that comes to have `part`."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            texts = self.texts(selector)
            if found := [text for text in texts if part in text]:
                return found[0]
            assert time.monotonic() < deadline, f"no {selector} has {part!r}: {texts} {self.errors()}"
            time.sleep(0.05)

    def click(self, selector: str) -> None:
        self.call(f"{self.element(selector)}/click")

    def type(self, keys: str, selector: str = ":focus") -> None:
        self.call(f"{self.element(selector)}/value", text=keys)

    def element(self, selector: str) -> str:
        (reference,) = self.call("/element", using="css selector", value=selector).values()
        return f"/element/{reference}"

    def errors(self) -> list[str]:
        """Uncaught exceptions and breaches of the page's policy, since the last call."""
        return [
            entry["message"] for entry in self.call("/se/log", type="browser") if entry["source"] != "network"
        ]


@contextmanager
def chromium(folder: Path) -> Iterator[Browser]:
    flags = [*FLAGS, f"--user-data-dir={folder}/profile"]
    if os.geteuid() == 0:  # Its sandbox refuses root.
        flags.append("--no-sandbox")
    options = {"binary": find_program("chromium"), "args": flags}
    with serving([find_program("chromedriver"), "--port=0"], folder, r"successfully on port (\d+)\.") as port:
        browser = Browser(port, options)
        try:
            yield browser
        finally:
            browser.call("", "DELETE")
