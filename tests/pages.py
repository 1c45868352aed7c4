"""A person at a browser."""

from urllib.parse import quote

from playwright.sync_api import expect

from annotation.models import Annotation

PHONE = {"has_touch": True, "viewport": {"width": 360, "height": 700}}


class Visitor:
    def __init__(self, chromium, site, **context):
        self.context = chromium.new_context(base_url=site, **context)
        self.faults = []
        self.context.on("weberror", lambda error: self.faults.append(error.error))
        self.context.on("request", lambda r: r.url.startswith(site) or self.faults.append(r.url))
        self.context.on("console", lambda m: "Content Security" in m.text and self.faults.append(m.text))

    def sign_in(self, name, password, url="/"):
        page = self.context.new_page()
        page.goto(f"/sign-in/?next={quote(url)}")
        type_sign_in(page, name, password)
        return page

    def leave(self):
        for page in self.context.pages:
            # So that no draft is on its way to a server whose tables are being emptied.
            page.route("**/draft/", lambda route: route.abort())
        self.context.close()
        assert self.faults == []


def type_sign_in(page, name, password):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/sign-in/" not in url)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def stored():
    """The latest label."""
    return Annotation.objects.filter(superseded=False).latest("pk")


def shown_ratings(page):
    return page.locator(".step:visible:not(.editor)").evaluate_all(
        "steps => steps.map(s => s.dataset.rating)"
    )


def submit(page, keys="Enter"):
    """Press the keys, and wait for what follows the task."""
    expect(page.locator(".workbench .controls").first).to_be_attached()
    task = page.locator(f".workbench[data-key='{page.locator('.workbench').get_attribute('data-key')}']")
    press(page, keys)
    expect(task).to_have_count(0, timeout=15_000)


def set_visibility(page, state):
    """As when the person switches tabs, which a browser without windows never does."""
    page.evaluate(
        """state => {
            Object.defineProperty(document, "visibilityState", {value: state, configurable: true});
            Object.defineProperty(document, "hidden", {value: state === "hidden", configurable: true});
            document.dispatchEvent(new Event("visibilitychange", {bubbles: true}));
        }""",
        state,
    )


# Gives the start of each formula and table that reaches past the side of its place.
CUT_OFF = """async () => {
  await document.fonts.ready;
  const right = (element) => element.getBoundingClientRect().right;
  const past = (element, place) => right(element) > right(place) + 2;
  return [
    ...[...document.querySelectorAll(".text math")].filter((math) => (
      [...math.children].some((part) => past(part, math.closest(".text")))
    )),
    ...[...document.querySelectorAll("table:not(.text table)")].filter((table) => (
      past(table, table.parentElement) || table.scrollWidth > table.clientWidth + 2
    )),
  ].map((element) => element.textContent.trim().slice(0, 60));
}"""


def cut_off(page):
    return page.evaluate(CUT_OFF)
