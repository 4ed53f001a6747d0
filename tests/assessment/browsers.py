"""Chromium and Firefox, driven as a reader would use them. Neither can look up a host."""

import base64
import io
import shutil

import pytest

try:
    import pypdf
    from selenium import webdriver
    from selenium.webdriver.common.actions.pointer_input import PointerInput
    from selenium.webdriver.common.print_page_options import PrintOptions
    from selenium.webdriver.support.wait import WebDriverWait
except ModuleNotFoundError:
    pytest.skip("the dev extra is not installed", allow_module_level=True)

PHONE, DESKTOP = 360, 1400
CHROMIUM = [
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-quic",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
FIREFOX = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}


def _program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


def start(name):
    """Both programs are named, so that Selenium does not try to download any."""
    if name == "chromium":
        options, kind = webdriver.ChromeOptions(), webdriver.Chrome
        service = webdriver.ChromeService(_program("chromedriver"))
        options.arguments.extend(CHROMIUM)
    else:
        options, kind = webdriver.FirefoxOptions(), webdriver.Firefox
        service = webdriver.FirefoxService(_program("geckodriver"))
        options.add_argument("--headless")
        options.preferences.update(FIREFOX)
    options.binary_location, options.enable_bidi = _program(name), True
    return kind(options=options, service=service)


class Reader:
    def __init__(self, driver, width):
        self.driver, self.width, self.script = driver, width, driver.execute_script
        size = {"width": width, "height": 800}
        driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=size)

    def open(self, path):
        """Opens a page, which must fit the width and hold no element that user text asked for."""
        self.driver.get(path.as_uri())
        assert self.script("return document.documentElement.scrollWidth") <= self.width
        assert len(self.all("script:not([type]), img, [src]")) == 1

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression="e.textContent"):
        """A JavaScript expression's value for each matching element `e`."""
        found = "[...document.querySelectorAll(arguments[0])]"
        return self.script(f"return {found}.map(e => {expression})", selector)

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def point(self, element, press=True):
        """Taps an element on a phone. On a desktop, moves the mouse there and may click."""
        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        kind = "touch" if self.width == PHONE else "mouse"
        pointer = PointerInput(kind, kind)
        actions = webdriver.ActionChains(self.driver, 0, [pointer]).move_to_element(element)
        (actions.click() if press or kind == "touch" else actions).perform()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def until(self, condition):
        return WebDriverWait(self.driver, 10, 0.02).until(lambda _: condition())

    def on_a4(self):
        """The text of each printed page."""
        options = PrintOptions()
        options.page_width, options.page_height = 21, 29.7
        printed = pypdf.PdfReader(io.BytesIO(base64.b64decode(self.driver.print_page(options))))
        return [page.extract_text() for page in printed.pages]
