"""The page of `actuon report`, in Chromium. traced_bundles.cpp describes the bundles."""

import time

import pytest
from selenium.webdriver import Keys

from tests.tools.cli.browser import Page, start_chromium

MARKUP = "</script><!--<script><img src=x onerror=alert(1)>\"'&amp;\\@DATA@"
HOSTILE_NAMES = [MARKUP, "bad\ufffd\ufffd byte\u2028", "__proto__", "constructor"]


@pytest.fixture(scope="module")
def chromium():
    driver = start_chromium()
    if driver is None:
        pytest.skip("chromium and chromedriver are needed: ./dev test installs them")
    with driver:
        yield driver


@pytest.fixture
def show(chromium, actuon, traced, tmp_path):
    """Opens a bundle's report. The test fails if the page raises an error or asks for a file."""
    opened = []

    def open_report(bundle, *flags, address="", status=0, program=actuon):
        path = tmp_path / f"{len(opened)}.html"
        flags = flags or ("--backend", "cpu", "--iterations", 2)
        program.call("report", traced / bundle, *flags, "--output", path, status=status)
        opened.append(Page(chromium, path, address))
        return opened[-1]

    yield open_report
    assert opened[-1].complaints() == []
    assert opened[-1].script("return performance.getEntriesByType('resource').length") == 0


def visit_every_view(page):
    for key, view in zip("2341", ["time", "memory", "actions", "steps"], strict=True):
        page.press(key, Keys.DOWN)
        assert page.find(f"#{view}-view").is_displayed()


def test_a_step_shows_its_nodes_and_lines(show):
    page = show("small.actuon")
    assert page.text("#notices") == ""
    page.click("#steps .row", "net.head")
    assert page.linked("graph") == ["scale = mul.Tensor(state)", "first = add.Tensor(scale, state)"]
    assert page.linked("source") == ["11", "12"]
    details = page.details()
    assert (details["passes"], details["read by"]) == ("fuse_pointwise", "#1 pointwise")


def test_a_line_shows_its_nodes_and_steps(show):
    page = show("small.actuon")
    page.click("#source .row", "return y + x")
    assert [node.split()[0] for node in page.linked("graph")] == ["second", "third"]
    assert page.linked("steps") == ["1", "2"]
    assert "block.py" in page.text("#source .columns")


def test_a_node_shows_its_line_and_its_step_or_the_pass_that_removed_it(show):
    page = show("small.actuon")
    page.click("#graph .row", "unused =")
    assert (page.linked("source"), page.linked("steps")) == (["13"], [])
    assert page.details()["removed by"] == "remove_dead"
    page.click("#details .link", "first")
    assert (page.linked("source"), page.linked("steps")) == (["12"], ["0"])
    assert page.texts("#graph .flow") == ["operand", "operand", "user", "user"]


def test_the_keyboard_moves_filters_and_searches(show):
    page = show("small.actuon")
    page.press(Keys.DOWN, "j", Keys.LEFT, Keys.DOWN)
    assert page.text("#details .status") == "node third"
    page.press("f")
    assert [len(page.rows(pane)) for pane in ["source", "graph", "steps"]] == [2, 1, 1]
    page.press(Keys.ESCAPE)
    assert len(page.rows("graph")) == 6
    page.press("f", "/", "TAIL.1 add", Keys.ENTER)
    assert [len(page.rows(pane)) for pane in ["source", "graph", "steps"]] == [2, 1, 1]
    assert page.text("#details .status") == "step 2: pointwise net.tail.1"
    page.press(Keys.ESCAPE)
    assert (len(page.rows("steps")), page.linked("steps")) == (3, ["2"])


def test_a_search_does_not_hide_what_is_linked(show):
    page = show("small.actuon")
    page.press("/", "fuse_pointwise")
    assert [len(page.rows(pane)) for pane in ["source", "graph", "steps"]] == [0, 0, 1]
    page.press(Keys.ENTER)
    assert page.linked("source") == ["11", "12"]


def test_the_address_names_the_view_and_the_selection(show):
    page = show("small.actuon", address="#steps/node/4")
    assert page.linked("steps") == ["1"]
    page.press(Keys.END, "3")
    page.driver.execute_async_script("setTimeout(arguments[0], 200)")
    assert page.driver.current_url.endswith("#memory/step/2")
    assert show("small.actuon", address="#__proto__/step/length").details() == {}


def test_the_theme_follows_the_system_until_it_is_switched(show):
    page = show("small.actuon")
    backgrounds = []
    for scheme in ["dark", "light"]:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        page.settle()
        backgrounds.append(page.find("body").value_of_css_property("background-color"))
    page.press("t")
    assert page.find("body").value_of_css_property("background-color") == backgrounds[0]
    assert backgrounds[0] != backgrounds[1]


def test_modules_add_up_and_lead_to_their_steps(show):
    page = show("small.actuon", "--iterations", 0, address="#time")
    assert [(cells[1], cells[2], cells[3]) for cells in page.rows("modules")] == [
        ("whole chunk", "3", "100.0%"),
        ("net", "3", "100.0%"),
        ("tail", "2", "66.7%"),
        ("0", "1", "33.3%"),
        ("1", "1", "33.3%"),
        ("head", "1", "33.3%"),
    ]
    page.press("jjj", Keys.LEFT)
    assert len(page.rows("modules")) == 4
    page.press(Keys.ENTER)
    assert page.linked("steps") == ["1", "2"]
    assert "Nothing was run" in page.text("#notices")


def test_the_charts_select_what_is_clicked(show):
    page = show("small.actuon", "--backend", "cpu", "--iterations", 0)
    page.click_chart("timeline", 0.9, 0.5)
    assert page.linked("steps") == ["2"]
    page.press("3")
    assert "a block of 256 B; at most 32 B in use, at step 1" in page.text("#plan .status")
    page.click_chart("plan", 0.2, 0.47)
    assert page.rows("buffers", ".linked") == [["activation", "net.head", "0–1", "8 B"]]  # noqa: RUF001


def test_a_floor_is_marked_as_a_model_and_not_compared_with_a_cpus_time(show):
    page = show("small.actuon", "--backend", "cpu", "--device", "thor", address="#time")
    assert "model floor, Jetson AGX Thor" in page.text("#figures")
    assert page.texts("#modules .columns .model") == ["model floor"]
    assert "not a limit of the hardware" in page.text("#roofline .remark")
    page.click("#roofline button", "Model")
    assert "A model, not a measurement" in page.text("#roofline .remark")


def test_the_virtual_gpus_times_do_not_pass_for_a_gpus(show, actuon_on_vgpu):
    page = show("small.actuon", "--backend", "cuda", program=actuon_on_vgpu, address="#time")
    assert "Virtual H100 (sm_90) is a simulator" in page.text("#notices")
    assert "a chunk" not in page.text("#figures")
    columns = page.texts("#modules .columns .number")
    assert columns == ["steps", "pseudo-time", "share", "FLOPs", "bytes", "model floor"]
    assert page.texts("#roofline button") == ["Model"]


def test_a_wrong_action_comes_first_beside_pytorchs(show):
    page = show("wrong.actuon", address="#actions")
    assert "failed" in page.text("#figures .bad")
    assert page.rows("values")[0] == ["0", "__proto__", "8.000000", "12.00000", "4.0e+0"]
    assert page.texts("#joints h3 .bad") == ["largest error 4.0e+0"]
    assert [len(page.rows("values")), len(page.texts("#joints option"))] == [4, 2]
    page.click("#joints option", "chunk of call 2")
    assert len(page.rows("values")) == 2


def test_after_a_fault_pytorchs_actions_stand_alone(show):
    page = show("overflowing.actuon", address="#actions", status=1)
    assert "gave inf for joint 1" in page.text("#notices")
    assert "only PyTorch's" in page.text("#joints .status")


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_bundle_without_provenance_or_test_cases_says_so(show, tiny, backend):
    page = show(tiny / "untested.actuon", "--backend", backend)
    visit_every_view(page)
    assert "no provenance" in page.text("#notices")
    assert ("cannot time its steps" in page.text("#notices")) == (backend == "reference")
    assert "no test cases" in page.text("#joints")
    assert page.details()["output"] == "float32 [2, 2]"


def test_a_released_bundle_links_lines_whose_text_it_lacks(show, repository):
    page = show(repository / "tests/tools/cli/released/version-1/smolvla.actuon")
    visit_every_view(page)
    assert "no source text, operands or result types" in page.text("#notices")
    page.press("/", "attention", Keys.ENTER)
    assert page.linked("source")
    assert page.linked("graph")


def test_hostile_names_stay_text(show):
    page = show("hostile.actuon")
    visit_every_view(page)
    assert [cells[2] for cells in page.rows("steps")] == HOSTILE_NAMES
    assert [cells[0] for cells in page.rows("source", ".file")] == HOSTILE_NAMES
    assert page.texts("#source .code") == HOSTILE_NAMES
    assert MARKUP in page.text("#identity")
    page.press(Keys.HOME)
    for name in HOSTILE_NAMES:
        assert page.details()["passes"] == name
        page.press(Keys.DOWN)
    page.press("2")
    assert {cells[1] for cells in page.rows("modules")} == {"whole chunk", *HOSTILE_NAMES}
    assert MARKUP in page.text("#joints h3")
    page.press("1")
    page.click_chart("timeline", 0.001, 0.5)
    assert MARKUP in page.text("#tooltip")
    assert page.script("return [document.scripts.length, document.images.length]") == [2, 0]


def test_ten_thousand_steps_keep_the_page_small_and_quick(show):
    page = show("long.actuon")
    start = time.monotonic()
    visit_every_view(page)
    page.press(Keys.END)
    assert page.linked("steps") == ["9999"]
    assert page.linked("source") == ["5000"]
    assert len(page.linked("graph")) == 3
    page.click("#source .row", "layer_5000(")
    assert page.linked("steps") == ["4999"]
    page.press(Keys.RIGHT, Keys.RIGHT, "n")
    assert page.linked("steps") == ["9999"]
    page.press("/", "layer7777", Keys.ENTER)
    assert [cells[0] for cells in page.rows("steps")] == ["7777"]
    page.press(Keys.ESCAPE)
    assert page.script("return document.querySelectorAll('*').length") < 3000
    # Many times what it takes, so that only work that grows with the square of the steps fails.
    assert time.monotonic() - start < 60
