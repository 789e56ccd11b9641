"""Opens a report in Chromium, and reads and works it as a user does."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By

FLAGS = [
    "--headless",
    "--window-size=1440,900",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def start_chromium():
    """None if the system has none. With both paths given, Selenium downloads nothing."""
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if chromium is None or driver is None:
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # Chromium's sandbox does not start as root.
    for flag in [*FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    def __init__(self, driver, path, address=""):
        self.driver = driver
        driver.get("about:blank")
        driver.get(path.as_uri() + address)
        self.settle()

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def settle(self):
        """Waits until what a scroll or a resize draws has been drawn."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)",
            selector,
        )

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def rows(self, pane, kind=""):
        """The cells of each row that a list has drawn."""
        return self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.children].map((cell) => cell.textContent))",
            f"#{pane} .row{kind}",
        )

    def linked(self, pane):
        """The first cell of each row that is linked to the selection."""
        return [cells[0] for cells in self.rows(pane, ".linked")]

    def details(self):
        return dict(zip(self.texts("#details dt"), self.texts("#details dd"), strict=True))

    def click(self, selector, containing):
        index = [containing in text for text in self.texts(selector)].index(True)
        self.driver.find_elements(By.CSS_SELECTOR, selector)[index].click()
        self.settle()

    def click_chart(self, pane, across, down):
        """At these shares of the chart's width and height."""
        canvas = self.find(f"#{pane} canvas")
        size = canvas.size
        offset = (across - 0.5) * size["width"], (down - 0.5) * size["height"]
        webdriver.ActionChains(self.driver).move_to_element_with_offset(
            canvas, *map(int, offset)
        ).click().perform()
        self.settle()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def complaints(self):
        """Errors, and whatever the page's security policy blocked, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
