"""One `cargo demo` and one Chromium for all the tests. SCREENSHOTS names a folder to save each page in."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

ROOT = Path(__file__).parents[3]
AXE = ROOT / "target/node/node_modules/axe-core/axe.min.js"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 60_000


@dataclass
class Demo:
    address: str
    keys: dict[str, str]

    def api(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Calls the HTTP API as dana."""
        request = urllib.request.Request(
            self.address.replace("/console", f"/v1/{path}"),
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self.keys['dana']}"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            answer: dict[str, Any] = json.load(reply)
        return answer

    def balance_minor(self, account: str) -> int:
        return int(self.api(f"accounts/{account}")["balance_minor"])


@pytest.fixture(scope="session")
def demo() -> Iterator[Demo]:
    with subprocess.Popen(
        ["cargo", "demo", "--stay"], cwd=ROOT, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        said = ""
        try:
            while "Ctrl-C" not in said:
                line = process.stdout.readline()
                assert line, "the demo ended early"
                said += line
            yield Demo(
                re.findall(r"http://\S+/console", said)[0], dict(re.findall(r"(\w+) +(remit_\w+)", said))
            )
        finally:
            process.send_signal(signal.SIGINT)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def signed_in(browser: Browser, demo: Demo, name: str) -> Iterator[Page]:
    """Fails the test if a page breaks its own policy, throws, or asks another host for anything."""
    faults: list[str] = []

    def heed(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("console", heed)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda it: None if it.url.startswith(demo.address) else faults.append(it.url))
        page.goto(demo.address)
        page.get_by_label("Your key").fill(demo.keys[name])
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
        yield page
    assert faults == []


@pytest.fixture
def dana(browser: Browser, demo: Demo) -> Iterator[Page]:
    """May do everything, and has sent all that waits."""
    yield from signed_in(browser, demo, "dana")


@pytest.fixture
def erik(browser: Browser, demo: Demo) -> Iterator[Page]:
    """May read and approve."""
    yield from signed_in(browser, demo, "erik")


def inspect(page: Page, name: str) -> None:
    """On a phone and on a desk, the page fits its width and axe-core finds nothing serious."""
    page.wait_for_load_state()
    page.evaluate(AXE.read_text())
    for size, width in [("narrow", 375), ("wide", 1280)]:
        page.set_viewport_size({"width": width, "height": 720})
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{size}.png", full_page=True, caret="initial")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} is too wide"
        found = page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")["violations"]
        serious = [it for it in found if it["impact"] in ("serious", "critical")]
        assert [(it["id"], it["nodes"][0]["html"]) for it in serious] == [], f"{name}, {size}"
