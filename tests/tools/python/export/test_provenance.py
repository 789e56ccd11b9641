"""Every supported policy is traced to its lines, and agrees with PyTorch step by step."""

import functools
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

import actuon
from actuon.export import export_policy
from actuon.export.recipes import policy_types
from actuon.export.standard_cases import CASES, make_checkpoint

INPUTS = {"input", "carried", "random"}

EXPORT_WITH_ANOTHER_COMPILER = """
import importlib.machinery, importlib.util, sys
import actuon
loader = importlib.machinery.ExtensionFileLoader("actuon._compiler", sys.argv[1])
compiler = importlib.util.module_from_spec(importlib.util.spec_from_loader(loader.name, loader))
loader.exec_module(compiler)
sys.modules[loader.name] = actuon._compiler = compiler
from actuon.export.cli import main
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture(scope="module")
def ask(program):
    def ask(command, bundle, *flags, status=0):
        arguments = [program, command, bundle, "--backend", "cpu", "--json", *flags]
        result = subprocess.run(arguments, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout)

    return ask


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A bundle, whose intermediates have its name with another suffix."""

    @functools.cache
    def export(policy_type, dtype="fp32"):
        folder = tmp_path_factory.mktemp(policy_type)
        case = CASES["reduced" if policy_type == "act" else f"{policy_type}-reduced"]
        make_checkpoint(case, folder / "checkpoint")
        bundle, lines = folder / "policy.actuon", []
        export_policy(
            folder / "checkpoint",
            bundle,
            dtype=dtype,
            intermediates=bundle.with_suffix(".values"),
            progress=lines.append,
        )
        return bundle, lines

    return export


@functools.cache
def lines_of(file):
    package = Path(importlib.import_module(file.split("/")[0]).__file__).parent
    return (package.parent / file).read_text().splitlines()


@pytest.mark.parametrize("policy_type", policy_types())
def test_every_step_has_its_lines_and_every_node_is_accounted_for(exported, ask, policy_type):
    bundle, lines = exported(policy_type, "fp32")
    description = ask("inspect", bundle, "--steps")
    steps, removed = description["steps"], description["removed_sources"]
    for step in steps:
        assert step["passes"][0] == "build"
        assert any(source["file"] for source in step["sources"]), step

    in_steps = {source["name"]: source for step in steps for source in step["sources"]}
    assert not in_steps.keys() & {source["name"] for source in removed}
    assert all(source["fate"] in ("folded", "dead") and source["removed_by"] for source in removed)
    calls = [each for each in (*in_steps.values(), *removed) if each["operator"] not in INPUTS]
    needed = [each for each in calls if each.get("removed_by") != "trace"]
    assert f"Compiling {len(needed)} nodes" in lines
    for source in calls:
        assert lines_of(source["file"])[source["line"] - 1].strip(), source
        # The top module, whose path is empty, is the exporter's own.
        assert source["module"] or source["file"].startswith("actuon/export/"), source


@pytest.mark.parametrize(
    ("policy_type", "dtype"),
    [*((each, "fp32") for each in policy_types()), ("pi05", "bf16"), ("tdmpc", "fp16")],
)
def test_no_step_diverges_from_pytorch_or_the_reference(exported, ask, policy_type, dtype):
    bundle, lines = exported(policy_type, dtype)
    report = ask("diff", bundle, "--intermediates", bundle.with_suffix(".values"))
    compared, steps = report["compared_steps"], report["steps"]
    assert report["divergences"] == []
    # PyTorch has no value for the copies of a loop's variables, or for the steps within a choice.
    assert compared > (0.6 if policy_type == "pi0_fast" else 0.7) * steps
    assert f"  {compared} of the {steps} steps have a value to compare" in lines
    source = report["closest"]["source"]
    assert source["text"] == lines_of(source["file"])[source["line"] - 1].strip()

    report = ask("diff", bundle, "--against", "reference")
    assert (report["divergences"], report["compared_steps"]) == ([], steps)


def test_a_wrong_pass_fails_the_export_and_diff_names_its_line(
    tiny_checkpoint, output, build_folder, ask
):
    values = output.with_suffix(".values")
    output.write_text("an earlier bundle")
    values.write_text("its intermediates")
    compiler = build_folder / "lib/actuon_wrong_pass.so"
    flags = ["--policy.path", tiny_checkpoint, "--output", output, "--intermediates", values]
    result = subprocess.run(
        [sys.executable, "-c", EXPORT_WITH_ANOTHER_COMPILER, compiler, *flags, "--strip"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1, result.stderr
    assert "the new bundle failed its check" in result.stderr
    assert (output.read_text(), values.read_text()) == ("an earlier bundle", "its intermediates")

    advice = result.stderr.rpartition("run: actuon ")[2].split()
    assert advice == ["diff", f"{output}.rejected", "--intermediates", f"{values}.rejected"]
    first = ask(*advice, status=1)["divergences"][0]
    assert first["source"]["module"] == "policy.model.decoder.layers.0.linear2"
    assert first["source"]["file"] == "lerobot/policies/act/modeling_act.py"
    assert "self.linear2(" in first["source"]["text"]
    assert "merge_chained_layers" in first["step"]["passes"]

    # Every backend computes the same wrong program.
    report = ask("diff", advice[1], status=1)
    assert (report["divergences"], report["passed"]) == ([], False)


def test_a_stripped_bundle_is_the_same_program_and_names_no_source(
    tiny_checkpoint, tiny_bundle, output, ask
):
    export_policy(tiny_checkpoint, output, strip=True)
    side_file = Path(f"{output}.provenance")
    assert set(output.parent.iterdir()) == {output, side_file}
    for secret in (b"modeling_act.py", b"action_head", b"def forward"):
        assert secret in tiny_bundle.read_bytes()
        assert secret not in output.read_bytes()
    with actuon.Policy(output, backend="cpu") as policy:
        assert policy.verify().max_error < 2e-5

    whole, with_side_file = (ask("inspect", each, "--steps") for each in (tiny_bundle, output))
    for key in ("content_id", "steps", "removed_sources"):
        assert with_side_file[key] == whole[key]
    side_file.unlink()
    assert not any(step["sources"] for step in ask("inspect", output, "--steps")["steps"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"output": "a", "intermediates": "a"}, "expected a file of its own"),
        ({"output": "a", "intermediates": "a.provenance"}, "expected a file of its own"),
        ({"output": "a", "intermediates": 3}, "intermediates: expected a path"),
        ({"output": "a", "intermediates": "missing/b"}, "cannot write .*missing/b"),
        ({"output": "a", "strip": "yes"}, "strip: expected True or False"),
        ({"lerobot_dir": "folder", "strip": True}, "expected --output and its side files outside"),
        ({"output": "a", "lerobot_dir": "folder", "intermediates": "folder/b"}, "outside folder"),
    ],
)
def test_a_side_file_with_no_good_place_is_refused(
    tiny_checkpoint, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(actuon.Error, match=cause):
        export_policy(tiny_checkpoint, **arguments)
    assert list(tmp_path.iterdir()) == []
