import json
import shutil
import subprocess
import sys

import pytest

from actuon.export.recipes import policy_types


@pytest.fixture
def table(repository, program, tmp_path):
    """Works on copies of the page and the figures."""

    class Table:
        page = tmp_path / "policies.md"
        figures = tmp_path / "figures.json"

        def update(self, *words):
            script = repository / "tools/coverage/update_policies.py"
            places = ["--program", program, "--page", self.page, "--figures", self.figures]
            command = [sys.executable, script, *places, *words]
            return subprocess.run(command, capture_output=True, text=True)

        def rows(self):
            text = self.page.read_text().split("<!--")[1]
            rows = (line.split("|")[1:-1] for line in text.splitlines() if line.startswith("| `"))
            return {cells[0].strip(" `"): [cell.strip() for cell in cells[1:]] for cells in rows}

    shutil.copy(repository / "docs/policies.md", Table.page)
    shutil.copy(repository / "tools/coverage/figures.json", Table.figures)
    return Table()


def kit_results(path, device="NVIDIA Example (sm_90)", case="standard", verify_status=0):
    def timed(ms):
        return {"from_host": {"back_to_back": {"p50_ms": ms}}}

    stages = {
        "fp32-export": (0, {"case": case}),
        "fp32-rules-verify": (verify_status, {"passed": verify_status == 0}),
        "fp32-rules-time": (0, timed(2.5)),
        "fp32-pytorch": (0, {"eager": timed(10)}),
    }
    records = {name: {"exit_status": s, "result": r} for name, (s, r) in stages.items()}
    path.write_text(json.dumps({"device": device, "stages": records}))
    return path


def test_the_page_is_current_and_has_figures_for_every_type_that_exports(table):
    assert sorted(json.loads(table.figures.read_text())) == policy_types(), "run ./dev policies"
    before = table.page.read_text()
    assert table.update().returncode == 0
    assert table.page.read_text() == before, "run ./dev policies"
    states = [cells[0] for cells in table.rows().values()]
    assert len(states) == 27
    assert states.count("In no LeRobot release") == 8
    assert states.count("Does not export yet") == 19 - len(policy_types())


@pytest.mark.usefixtures("vgpu_environment")  # Floors need a build with CUDA.
def test_a_type_without_figures_is_measured_and_has_the_costs_on_the_page(table):
    figures = json.loads(table.figures.read_text())
    del figures["gaussian_actor"]
    table.figures.write_text(json.dumps(figures))
    before = table.rows()["gaussian_actor"]
    result = table.update()
    assert result.returncode == 0, result.stderr
    checked, error, *costs = table.rows()["gaussian_actor"]
    assert checked == "Reduced"
    assert 0 < float(error) < 2e-5
    assert costs[:6] == before[2:8]


def test_a_kits_times_are_shown_with_the_card_and_the_speed_up(table, tmp_path):
    assert table.update("--times", kit_results(tmp_path / "results.json")).returncode == 0
    assert "NVIDIA Example (sm_90): 2.5 (4.0x)" in table.rows()["act"][8]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"device": "Virtual H100 (sm_90)"}, "expected the results of a real GPU"),
        ({"case": "reduced"}, "no standard case"),
        ({"verify_status": 1}, "no standard case"),
    ],
)
def test_times_that_prove_nothing_are_refused(table, tmp_path, change, words):
    before = table.page.read_text(), table.figures.read_text()
    result = table.update("--times", kit_results(tmp_path / "results.json", **change))
    assert result.returncode == 1
    assert words in result.stderr
    assert (table.page.read_text(), table.figures.read_text()) == before


def test_an_unknown_type_and_a_page_without_its_marks_are_refused(table):
    result = table.update("lawam")
    assert (result.returncode, "got 'lawam'" in result.stderr) == (2, True)
    table.page.write_text("# Policies\n")
    assert "expected the page to have" in table.update().stderr
    assert table.page.read_text() == "# Policies\n"
