"""The package that docs/adding-a-policy.md lists, and the ways in which one can be wrong."""

import importlib
import os
import re
import shlex
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest
import torch
from lerobot.configs.policies import PreTrainedConfig
from safetensors.torch import save_file

import actuon
from actuon.export import export_policy, plugin
from actuon.export.cli import main
from actuon.export.draws import recording
from actuon.export.recipes import policy_types
from actuon.export.standard_cases import Case, make_checkpoint, make_observation
from tests.conftest import ROOT
from tests.tools.python.export.helpers import LIMIT, LeRobot, play_both
from tests.tools.python.export.recordings import record
from tests.tools.python.export.toy_policy import HISTORY, ROBOT, ToyPolicy

PAGE = (ROOT / "docs/adding-a-policy.md").read_text()
FILES = dict(re.findall(r"```\w+\n *# ([^\n]+)\n(.*?)```", PAGE, re.DOTALL))
WITH_A_LOOP = FILES.pop("lerobot_policy_glide/recipe.py, continued")
TRAIN, EXPORT = map(shlex.split, re.search(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)[1].split("\n"))


class GlideCase(Case):
    policy_type = "glide"


CASE = GlideCase({"top": (16, 24), "wrist": (16, 24)}, joints=3)
SEEN = [make_observation(CASE, seed) for seed in range(100, 110)]

PREDICT, CHUNK = "predict(self, policy, batch, carried)", "policy.predict_action_chunk(batch)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder on the path, into which the package's wheel is unpacked."""
    source, site = tmp_path_factory.mktemp("glide"), tmp_path_factory.mktemp("site")
    for name, text in FILES.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(text)
    build = "from setuptools import build_meta; build_meta.build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True)
    with zipfile.ZipFile(next(source.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        importlib.import_module("lerobot_policy_glide")
        yield site
    del PreTrainedConfig.get_known_choices()["glide"]


@pytest.fixture(scope="module")
def glide(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    make_checkpoint(CASE, folder)
    return folder


@pytest.fixture
def run(site, tmp_path):
    def run(command, *arguments):
        path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        subprocess.run(
            [Path(sys.executable).with_name(command), *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path, "HF_HUB_OFFLINE": "1"},
            check=True,
        )

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package first on the path. Its entry points may name the module `mine`."""

    def install(package, entry_points, source=""):
        metadata = tmp_path / package / f"{package}-1.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[actuon.recipes]\n{entry_points}\n")
        (metadata.parent / "mine.py").write_text(source)
        monkeypatch.syspath_prepend(metadata.parent)

    yield install
    sys.modules.pop("mine", None)


@pytest.fixture
def add_to_the_recipe(install):
    def add(members):
        source = FILES["lerobot_policy_glide/recipe.py"] + "\n" + members
        install("lerobot_policy_glide", "glide = mine:GlideRecipe", source)

    return add


@pytest.fixture
def listed(capsys):
    def listed():
        capsys.readouterr()
        assert main(["--list"]) == 0
        printed = capsys.readouterr()
        return printed.out.splitlines(), printed.err

    return listed


def assert_it_matches(checkpoint, bundle):
    lerobot = LeRobot(checkpoint)
    for backend in ("cpu", "reference"):
        with actuon.Policy(bundle, backend) as policy:
            assert policy.policy_type == "glide"
            assert lerobot.distance(*play_both(lerobot, policy, [SEEN, SEEN[3:5]])) <= LIMIT

    def chunk(observation, seed=0):
        with recording(torch.Generator().manual_seed(seed)):
            return lerobot.predict_chunk(observation)

    others = [chunk(SEEN[0] | {name: value}) for name, value in SEEN[1].items()]
    for other in (*others, chunk(SEEN[0], seed=1)):
        assert lerobot.distance(other, chunk(SEEN[0])) > 10 * LIMIT


def test_the_program_lists_and_exports_the_pages_policy(glide, run, listed, tmp_path):
    assert listed() == (sorted([*policy_types(), "glide"]), "")
    (tmp_path / "run").symlink_to(glide)
    run(*EXPORT)
    assert_it_matches(glide, tmp_path / "glide.actuon")


@pytest.mark.full
def test_the_pages_policy_trains_with_lerobots_command(run, tmp_path):
    dataset = record(CASE, tmp_path / "dataset")
    run(*TRAIN, f"--dataset.root={dataset}", "--steps=2", "--num_workers=0", "--policy.device=cpu")
    run(*EXPORT)
    assert_it_matches(tmp_path / "run/checkpoints/last/pretrained_model", tmp_path / "glide.actuon")


def test_the_pages_loop_gives_the_same_actions(glide, add_to_the_recipe, output):
    add_to_the_recipe(WITH_A_LOOP)
    export_policy(glide, output)
    assert b"mine.py" in output.read_bytes(), "no step came from the recipe's own `predict`"
    assert_it_matches(glide, output)


def test_a_plug_in_may_have_a_history_and_a_carried_tensor(glide, add_to_the_recipe, output):
    add_to_the_recipe("from tests.tools.python.export.toy_policy import ToyRecipe as GlideRecipe")
    toy, policy = output.parent.with_name("toy"), ToyPolicy()
    make_checkpoint(GlideCase(ROBOT.cameras, ROBOT.joints), toy)
    save_file(policy.state_dict(), toy / "model.safetensors")
    export_policy(toy, output)
    with actuon.Policy(output, "cpu") as bundle:
        assert (bundle.history, bundle.verify().max_error <= LIMIT) == (HISTORY, True)


@pytest.mark.full
@pytest.mark.parametrize("options", [{"dtype": "bf16"}, {"dtype": "fp16"}, {"weights": "int8"}])
def test_a_plug_in_takes_the_smaller_types(glide, output, options):
    export_policy(glide, output, **options)
    with actuon.Policy(output, "reference") as policy:
        assert policy.verify().cases == 2


def test_the_page_lists_what_the_module_and_the_class_have():
    sentence = re.search(r"`actuon.export.plugin` has ([^.]*)", PAGE)[1]
    assert sorted(re.findall(r"`(\w+)`", sentence)) == plugin.__all__
    table = PAGE.partition("| Member |")[2].partition("\n\n")[0]
    members = re.findall(r"^\| `(\w+)(?:\((.*?)\))?` ", table, re.MULTILINE)
    assert plugin.Recipe.__abstractmethods__ < dict(members).keys()
    for name, parameters in members:
        if callable(member := getattr(plugin.Recipe, name)):
            code = member.__code__
            assert ", ".join(code.co_varnames[1 : code.co_argcount]) == parameters


@pytest.mark.parametrize(
    ("target", "source", "cause"),
    [
        ("absent:Mine", "", "cannot import the recipe absent:Mine of {}: .*No module named"),
        ("mine:Mine", "", "cannot import the recipe mine:Mine of {}: .*no attribute 'Mine'"),
        ("mine:Mine", "def (", "cannot import the recipe mine:Mine of {}: SyntaxError"),
        (
            "mine:Mine",
            "raise SystemExit(0)",
            "cannot import the recipe mine:Mine of {}: SystemExit",
        ),
        ("mine", "", "mine of {}: expected a subclass of actuon.export.plugin.Recipe, got <module"),
        ("actuon.export.plugin:Recipe", "", "{}: .* define features_read, make_policy, playback"),
    ],
)
def test_a_recipe_that_does_not_load_is_named(glide, install, output, target, source, cause):
    install("lerobot_policy_glide", f"glide = {target}", source)
    with pytest.raises(actuon.Error, match=cause.format("lerobot_policy_glide")):
        export_policy(glide, output)


def test_a_type_that_lerobot_does_not_know_is_named(site, install, tmp_path, output):
    install("other", "slide = lerobot_policy_glide.recipe:GlideRecipe")
    (tmp_path / "config.json").write_text('{"type": "slide"}')
    with pytest.raises(actuon.Error, match="of other: .* registered with LeRobot as 'slide'"):
        export_policy(tmp_path, output)


@pytest.mark.parametrize(
    ("method", "result", "cause"),
    [
        ("make_policy(self)", "GlidePolicy", "make_policy: expected a torch.nn.Module"),
        ("features_read(self)", "['observation.state']", "features_read: expected a set"),
        ("features_read(self)", "{'state'}", "features_read: .*observation.state.*got {'state'}"),
        ("features_read(self)", "{'observation.state'}", "observation.images.top"),
        ("playback(self)", "4", "playback: expected a Playback .*got 4"),
        ("playback(self)", "Playback(0)", "playback: expected a Playback"),
        ("playback(self)", "Playback(self.config.steps)", "GlideRecipe.playback: AttributeError"),
        ("playback(self)", "Playback(3)", "playback: .* plays, which is larger; got 3"),
        ("playback(self)", "Playback(8)", "playback: .* plays, which is 4; got 8"),
        ("history(self)", "0", "history: expected a whole number from 1, got 0"),
        ("carried(self)", "['last']", "carried: expected a dict"),
        (PREDICT, f"{CHUNK}[0]", r"chunk: expected float32 \[chunk length, joints\]"),
        (PREDICT, f"{CHUNK}[:, :5]", r"one shape, got \[5, 3\] and \[8, 3\]"),
        (PREDICT, f"{CHUNK} + 1e-4", "predict is 1.0e-04 from the policy's own chunk"),
        ("original_chunk(self, policy, batch)", f"{CHUNK}[0]", r"got \[8, 3\] and \[3\]"),
    ],
)
def test_a_mistake_in_a_recipe_is_refused(glide, add_to_the_recipe, output, method, result, cause):
    add_to_the_recipe(textwrap.indent(f"def {method}:\n    return {result}\n", "    "))
    with pytest.raises(actuon.Error, match=cause):
        export_policy(glide, output)
    assert list(output.parent.iterdir()) == []


def test_two_recipes_for_one_type_are_both_refused(glide, install, listed, output):
    install("other", "glide = mine:Mine")
    cause = "expected one recipe, got .* of lerobot_policy_glide and the recipe mine:Mine of other"
    types, complaints = listed()
    assert types == policy_types()
    assert re.search(cause, complaints)
    with pytest.raises(actuon.Error, match=cause):
        export_policy(glide, output)


def test_faulty_plug_ins_leave_the_built_in_policies_as_they_are(
    site, install, listed, tiny_checkpoint, output
):
    install("garbled", "no equals sign")
    install("other", "act = mine:Mine\nslide = mine:Mine", "raise RuntimeError")
    warning = "policy type act: Actuon has its own recipe, and passes over the recipe mine:Mine of"
    types, complaints = listed()
    assert types == sorted([*policy_types(), "glide", "slide"])
    assert warning in complaints
    assert "cannot read the entry points of garbled" in complaints

    lines = []
    export_policy(tiny_checkpoint, output, progress=lines.append)
    assert sum(f"Warning: {warning}" in line for line in lines) == 1
    assert "mine" not in sys.modules
