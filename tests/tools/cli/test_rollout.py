"""`actuon rollout`."""

import pytest


def test_the_demo_succeeds_in_at_least_90_of_100_episodes(actuon, demo_bundle):
    report = actuon.json("rollout", demo_bundle, "--backend", "cpu")
    assert report["episodes"] == 100
    assert report["successes"] >= 90
    assert report["success_rate"] == report["successes"] / 100
    assert report["chunks"] == 100 * 9
    assert 0 < report["p50_ms"] <= report["p99_ms"] <= report["max_ms"]
    assert min(report["memory"]["host"], report["resident_bytes"]) > 1_000_000


def test_a_policy_that_stays_still_never_succeeds(actuon, tiny):
    report = actuon.json("rollout", tiny / "idle.actuon", "--episodes", 5)
    assert (report["successes"], report["success_rate"], report["chunks"]) == (0, 0, 5 * 90)
    assert report["mean_distance_mm"] > 20


def test_the_seed_numbers_the_first_episode(actuon, demo_bundle):
    def distance(seed, episodes):
        report = actuon.json("rollout", demo_bundle, "--seed", seed, "--episodes", episodes)
        return report["mean_distance_mm"]

    fifth, sixth = distance(5, 1), distance(6, 1)
    assert fifth != sixth
    assert distance(5, 2) == pytest.approx((fifth + sixth) / 2, rel=1e-12)


def test_the_text_has_success_latency_and_memory(actuon, demo_bundle):
    text = actuon.call("rollout", demo_bundle, "--episodes", 2).stdout
    for words in ["success rate", "of 2 episodes", "chunk latency", "MB host", "resident"]:
        assert words in text


def test_a_bundle_for_another_robot_is_refused(actuon, tiny):
    assert "does not fit the simulated arm" in actuon.refusal("rollout", tiny / "right.actuon")
