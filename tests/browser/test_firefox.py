"""The workbench's main path in the system's Firefox.

Playwright drives only a Firefox of its own build, so this test uses Marionette, which is Mozilla's driver.
"""

import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import JavascriptException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.needs import missing
from tests.pages import CUT_OFF, stored
from tests.world import PASSWORD, sums

pytestmark = pytest.mark.slow

# No name can be looked up, so Firefox's own services stay off the network.
OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}


class Firefox(Marionette):
    def evaluate(self, expression):
        return self.execute_script(f"return {expression}", sandbox=None)

    def wait_for(self, expression):
        # A script is cut short when its page is left.
        Wait(self, timeout=30, ignored_exceptions=JavascriptException).until(
            lambda _: self.evaluate(expression), message=expression
        )

    def wait_for_text(self, text):
        self.wait_for(f"document.body.innerText.includes({text!r})")

    def wait_for_step(self):
        self.wait_for("document.activeElement.matches('.step.current')")

    def type(self, text):
        self.actions.sequence("key", "keyboard").send_keys(text).perform()


@pytest.fixture
def firefox(world, tmp_path):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        missing("needs firefox-esr on the PATH")
    log = str(tmp_path / "firefox.log")
    browser = Firefox(bin=path, app="fxdesktop", port=0, headless=True, prefs=OFFLINE, gecko_log=log)
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


# The driver leaves a socket unclosed while it waits for Firefox to start.
@pytest.mark.filterwarnings("ignore:unclosed:ResourceWarning")
@pytest.mark.one_stack
def test_rating_reloading_submitting_and_correcting(world, live_server, firefox):
    long_sum = "$$" + " + ".join(rf"\frac{{{i}}}{{7}}" for i in range(40)) + "$$"
    world.load([row | {"steps": [long_sum, *row["steps"][1:]]} for row in sums(2)])
    world.batch()
    firefox.navigate(live_server.url + world.url("label"))
    firefox.find_element(By.NAME, "username").send_keys(world.labeler.user.username)
    firefox.find_element(By.NAME, "password").send_keys(PASSWORD + Keys.ENTER)
    firefox.wait_for_step()
    assert firefox.evaluate("document.querySelectorAll('.step.current .formula-lines mfrac').length") == 40
    assert firefox.evaluate(f"({CUT_OFF})()") == []

    # Three ratings, two undone, one redone, and a note on the third step.
    firefox.type("123uuyn" + "not sure")
    firefox.wait_for_text("Draft saved")
    firefox.refresh()
    firefox.wait_for_text("2 of 3 rated")
    firefox.find_element(By.CSS_SELECTOR, ".step.current [data-action=negative]").click()
    firefox.type(Keys.ENTER)
    firefox.wait_for_text("Correct it")
    assert (stored().label.ratings(), stored().notes) == ([1, 0, -1], {"2": "not sure"})

    firefox.wait_for_step()
    firefox.type("1g" + "too hard" + Keys.ENTER)
    firefox.wait_for_text("nothing to label")
    assert (stored().finish_reason, stored().comment) == ("give_up", "too hard")

    firefox.find_element(By.LINK_TEXT, "Correct it").click()
    firefox.wait_for_step()
    firefox.type("11" + Keys.ENTER)
    firefox.wait_for_text("Your correction is saved.")
    assert stored().label.ratings() == [1, 1, 1]
