"""How long a key press takes to show in the workbench, at 20 and at 200 steps: `python -m benchmarks.keys`.

The figure is the processor time of Chromium's main thread from one key press to the end of the next frame:
script, style, layout and paint, less what the same measurement costs with no key. The steps are paragraphs
of DeepSeek-R1's reasoning.
"""

import json
import shutil
import statistics
from itertools import cycle, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from benchmarks import DATA, argument_parser
from benchmarks.sites import Stepmark

FRAME = 1000 / 60
# Ratings, a tag after each negative one, and a move up and down.
KEYS = ("1", "1", "2", "1", "3", "4", "1", "k", "j")
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def paragraphs() -> list[str]:
    rows = map(json.loads, (DATA / "long/r1_aime.jsonl").read_text().splitlines())
    return [text for row in rows for text in row["completion"].split("\n\n") if len(text.strip()) > 10]


def milliseconds(page: Page, steps: int, presses: int) -> list[float]:
    """The cost of each key press, in passes over the whole solution."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        page.evaluate(NEXT_FRAME)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    page.evaluate("document.fonts.ready")
    idle = statistics.median(after - before for before, after in pairwise(busy() for _ in range(10)))
    costs = []
    for key in islice(cycle(KEYS), presses):
        if page.evaluate("document.querySelector('.step.current .number').textContent") == str(steps):
            page.locator(".outline button").first.click()
        before = busy()
        page.keyboard.press(key)
        costs.append(busy() - before - idle)
    return costs


def measure(site: Stepmark, sizes: list[int], presses: int) -> None:
    texts = paragraphs()
    site.load([{"problem": f"Problem of {size} steps", "steps": texts[:size]} for size in sizes])
    site.python("Project.objects.update(default_mode='every-step')")
    site.open_tasks(len(sizes))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, BROWSERS))))
        for _, session in site.people(len(sizes)):
            context = browser.new_context(viewport={"width": 1366, "height": 768})
            context.add_cookies([{"name": "sessionid", "value": session, "url": f"http://{site.address}"}])
            page = context.new_page()
            page.goto(f"http://{site.address}/projects/p/label/", timeout=120_000)
            steps = page.locator(".step").count()
            costs = sorted(milliseconds(page, steps, presses))
            print(
                f"{steps} steps, {presses} keys: median {statistics.median(costs):.1f} ms, "
                f"p95 {costs[int(0.95 * presses)]:.1f} ms, "
                f"{sum(cost <= FRAME for cost in costs) / presses:.0%} within a frame of {FRAME:.1f} ms",
                flush=True,
            )
            context.close()
        browser.close()


if __name__ == "__main__":
    tiny = argument_parser(__doc__).parse_args().tiny
    with TemporaryDirectory() as folder:
        stepmark = Stepmark(Path(folder) / "site", "")
        with stepmark.serving():
            measure(stepmark, [12] if tiny else [20, 200], 9 if tiny else 250)
