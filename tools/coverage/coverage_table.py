"""The tracker's policies and our figures for them, as Markdown."""

from typing import Any

BEGIN = "<!-- ./dev policies writes from here -->"
END = "<!-- to here -->"

_OURS = (
    "Checked at",
    "Error",
    "Type",
    "Steps",
    "GFLOP",
    "GB moved",
    "Memory, MB",
    "Floor: H100, AGX Orin",
    "Measured",
)
_THEIRS = ("ExecuTorch: H100, A100", "TensorRT: H100, A100", "Best speed-up")
_SIZES = {"standard": "Full size", "reduced": "Reduced"}


def _number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _times(by_device: dict[str, dict[str, float]]) -> str:
    return "; ".join(
        f"{device}: {_number(each['actuon_ms'])} ({each['pytorch_ms'] / each['actuon_ms']:.1f}x)"
        for device, each in sorted(by_device.items())
    )


def _our_cells(released: bool, figures: dict[str, Any] | None) -> list[str]:
    if figures is None:
        reason = "Does not export yet" if released else "In no LeRobot release"
        return [reason, *[""] * (len(_OURS) - 1)]
    return [
        _SIZES[figures["checked_size"]],
        f"{figures['error']:.1e}".replace("e-0", "e-"),
        figures["dtype"],
        f"{figures['steps']:,}",
        _number(figures["flops"] / 1e9),
        _number(figures["bytes"] / 1e9),
        _number(figures["device_memory"] / 1e6),
        ", ".join(_number(figures["floor_ms"][device]) for device in ("h100", "orin-agx")),
        _times(figures.get("times", {})) or "None",
    ]


def _their_cells(published: dict[str, Any]) -> list[str]:
    runtimes = (published["executorch"], published["tensorrt"])
    times = (", ".join(each.get(gpu, "failed") for gpu in ("h100", "a100")) for each in runtimes)
    return [*times, f"{published['best_speed_up']}x"]


def table_of(tracker: dict[str, Any], figures: dict[str, Any]) -> str:
    titles = ["Policy", *_OURS, *_THEIRS]
    rows = [
        [f"`{policy}`", *_our_cells(each["released"], figures.get(policy)), *_their_cells(each)]
        for policy, each in tracker.items()
    ]
    lines = ["| " + " | ".join(cells) + " |" for cells in (titles, *rows)]
    lines.insert(1, "|" + "---|" * len(titles))
    return "\n".join(lines)


def with_table(page: str, table: str) -> str:
    before, has_begin, rest = page.partition(BEGIN)
    _, has_end, after = rest.partition(END)
    if not (has_begin and has_end):
        raise ValueError(f"expected the page to have {BEGIN} and then {END}")
    return f"{before}{BEGIN}\n\n{table}\n\n{END}{after}"
