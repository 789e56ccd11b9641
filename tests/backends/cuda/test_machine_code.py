"""What ptxas made of the kernels, for every architecture that the build ships."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files

import pytest


def installed(tool):
    return next(path.locate() for path in files(f"nvidia-cuda-{tool}") if path.name == tool)


def dump(option, fatbin):
    environment = {**os.environ, "NVDISASM_PATH": str(installed("nvdisasm").parent)}
    command = [installed("cuobjdump"), option, fatbin]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def split(pattern, text):
    """Pairs of what the pattern's group matches and the text from there to its next match."""
    parts = re.split(pattern, text)
    return zip(parts[1::2], parts[2::2], strict=True)


def by_kernel(option, fatbins, heading):
    """Maps (architecture, kernel) to its part of a dump."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        dumps = pool.map(lambda fatbin: dump(option, fatbin), fatbins)
    return {
        (int(architecture), kernel): body
        for text in dumps
        for architecture, section in split(r"\narch = sm_(\d+)", text)
        for kernel, body in split(heading, section)
    }


@pytest.fixture(scope="module")
def fatbins(build_folder):
    listing = build_folder / "tests/backends/cuda/fatbins.txt"
    if not listing.exists():
        pytest.skip("the CUDA kernels were not built: they need nvcc")
    return listing.read_text().splitlines()


@pytest.fixture(scope="module")
def ptx(fatbins):
    return by_kernel("--dump-ptx", fatbins, r"\.entry (\w+)")


def test_no_kernel_spills_or_uses_local_memory(fatbins, ptx):
    usage = by_kernel("--dump-resource-usage", fatbins, r"Function (\w+):")
    assert {kernel for _, kernel in usage} == {kernel for _, kernel in ptx}
    assert [key for key, text in usage.items() if not re.search(r"STACK:0 .* LOCAL:0 ", text)] == []


@pytest.fixture(scope="module")
def code(fatbins):
    return by_kernel("--dump-sass", fatbins, r"Function : (\w+)")


def test_warpgroups_multiply_one_stage_while_they_wait_for_the_last(code):
    """Where ptxas cannot prove that safe, it waits after each instruction."""
    kernels = {kernel: text for (_, kernel), text in code.items() if "_wg" in kernel}
    if not kernels:
        pytest.skip("this build leaves out sm_90")
    for kernel, text in kernels.items():
        assert " UTMALDG." in text, kernel
        assert text.count(" HGMMA.") == 4, kernel
        assert re.findall(r"WARPGROUP\.DEPBAR\.LE gsb0, 0x(\d)", text) == ["1", "0"], kernel


def test_every_tensor_core_kernel_is_fed_by_asynchronous_copies_and_matrix_loads(code, ptx):
    kernels = {kernel for (_, kernel), text in ptx.items() if "mma.sync" in text}
    assert {kernel.split("_")[1] for kernel in kernels} == {"gemm", "streaming", "attention"}
    assert kernels < {kernel for _, kernel in code}
    missing = [
        (architecture, kernel, instruction)
        for (architecture, kernel), text in code.items()
        for instruction in ("HMMA", "LDSM", "LDGSTS")
        if kernel in kernels and f" {instruction}." not in text
    ]
    assert missing == []


def test_no_kernel_uses_atomics(ptx):
    assert [key for key, text in ptx.items() if re.search(r"\s(atom|red)\.", text)] == []


def test_no_kernel_loads_through_the_read_only_cache(ptx):
    """A kernel may start while its predecessor still writes, which such a load need not see."""
    assert [
        key for key, text in ptx.items() if re.search(r"\s(ld\.global\S*\.nc|ldu)\.", text)
    ] == []


def test_from_sm_90_on_every_kernel_waits_for_its_predecessor(ptx):
    waits = {key: "griddepcontrol.wait" in text for key, text in ptx.items()}
    assert waits == {key: key[0] >= 90 for key in ptx}
