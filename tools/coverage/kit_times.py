"""The times in a GPU kit's results.json that the table may show."""

from typing import Any


def _result(results: dict[str, Any], stage: str) -> dict[str, Any] | None:
    record = results["stages"].get(stage)
    return record["result"] if record and record["exit_status"] == 0 else None


def _median(times: dict[str, Any]) -> float:
    return float(times["from_host"]["back_to_back"]["p50_ms"])


def times_of(results: dict[str, Any], policy: str) -> dict[str, float] | None:
    """None unless the standard case verified under the fixed rules, beside a timed PyTorch."""
    subject = "fp32" if policy == "act" else policy
    exported, verified, ours, theirs = (
        _result(results, f"{subject}-{stage}")
        for stage in ("export", "rules-verify", "rules-time", "pytorch")
    )
    if not (exported and verified and ours and theirs and exported["case"] == "standard"):
        return None
    return {"actuon_ms": _median(ours), "pytorch_ms": _median(theirs["eager"])}
