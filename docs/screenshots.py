"""Retakes the manual's pictures from the demo: `python docs/screenshots.py`. It needs Chromium.

Name a STEPMARK_HOME to keep the demo, and not wait for its model a second time.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Page, expect, sync_playwright

IMAGES = Path(__file__).parent / "images"
# Any will do: they only give the dashboard something to show.
SIMULATED_KEYS = ("1 3", "3", "1 1 3", "1 3", "2 3", "1 1 3")


def signed_in(browser: Browser, printed: str, name: str) -> Page:
    url = re.findall(r"http://\S+", printed)[0]
    page = browser.new_page(base_url=url, viewport={"width": 1200, "height": 720})
    page.goto("/sign-in/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(re.findall(rf"^  {name} +(\S+)$", printed, re.M)[0])
    page.get_by_role("button", name="Sign in").click()
    return page


def press(page: Page, keys: str) -> None:
    expect(page.locator(".step.current")).to_be_focused()
    for key in keys.split():
        page.wait_for_timeout(2000)  # a reader's pace, which the dashboard shows
        page.keyboard.press(key)


def take(browser: Browser, printed: str) -> None:
    admin = signed_in(browser, printed, "admin")
    admin.goto("/projects/demo/jobs/")
    admin.get_by_role("link", name="Retrain").last.click()
    admin.get_by_role("link", name="See model 1").click(timeout=900_000)
    admin.screenshot(path=IMAGES / "model.png")

    labeler = signed_in(browser, printed, "labeler")
    for keys in SIMULATED_KEYS:
        labeler.goto("/projects/demo/label/")
        with labeler.expect_response("**/submit/"):
            press(labeler, f"{keys} Enter")
    labeler.goto("/projects/demo/label/")
    press(labeler, "")  # no rating, since a blind one could pass a wrong step
    labeler.set_viewport_size({"width": 1200, "height": 500})
    labeler.screenshot(path=IMAGES / "workbench.png", animations="disabled")
    admin.goto("/projects/demo/dashboard/")
    admin.screenshot(path=IMAGES / "dashboard.png")


if __name__ == "__main__":
    serve = [sys.executable, "-m", "annotation.site.cli", "serve", "--demo", "--port", "0"]
    with (
        TemporaryDirectory() as home,
        subprocess.Popen(serve, env={"STEPMARK_HOME": home, **os.environ}, stdout=subprocess.PIPE) as server,
        sync_playwright() as playwright,
    ):
        try:
            printed = ""
            while "Ctrl-C" not in printed and (line := server.stdout.readline()):
                printed += line.decode()
            path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
            take(playwright.chromium.launch(executable_path=path), printed)
        finally:
            server.send_signal(signal.SIGINT)
