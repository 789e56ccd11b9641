"""`actuon bench`. Nothing here depends on how fast the machine is."""

import math

import numpy as np


def test_the_report_has_ordered_times_and_memory(actuon, demo_bundle):
    report = actuon.json("bench", demo_bundle, "--backend", "cpu", "--threads", 2)
    assert (report["backend"], report["threads"], report["iterations"]) == ("cpu", 2, 100)
    assert report["device"]
    assert 0 < report["p50_ms"] <= report["p99_ms"] <= report["max_ms"] < math.inf
    assert report["open_ms"] > 0
    assert report["resident_bytes"] > demo_bundle.stat().st_size / 2


def test_one_iteration_is_every_percentile(actuon, demo_bundle):
    report = actuon.json("bench", demo_bundle, "--iterations", 1)
    assert report["p50_ms"] == report["p99_ms"] == report["max_ms"]


def test_the_resident_peak_is_not_the_parents(actuon, tiny):
    ballast = np.ones(100_000_000, np.uint8)
    report = actuon.json("bench", tiny / "right.actuon", "--backend", "cpu")
    assert report["resident_bytes"] < ballast.nbytes


def test_the_text_has_the_same_figures(actuon, demo_bundle):
    text = actuon.call("bench", demo_bundle, "--iterations", 3).stdout
    for words in ["ms p50", "ms p99", "ms max", "opening", "resident"]:
        assert words in text
