"""Loads a LeRobot checkpoint's policy, strictly and on the CPU."""

from collections.abc import Callable
from pathlib import Path

import torch
from lerobot.policies.pretrained import PreTrainedPolicy

from actuon.export.adapters import adapter_config, base_of, uses_adapter
from actuon.export.configuration import CONFIG, load_config, policy_type_of
from actuon.export.errors import explained
from actuon.export.old_statistics import is_statistic
from actuon.export.parameters import replace_weights, without_weights
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Recipe, find_recipe
from actuon.export.recipe_checks import check_policy, check_recipe
from actuon.export.recipes import policy_types
from actuon.export.weight_files import INDEX, WEIGHTS, saved_tensors
from actuon.export.weight_places import Saved, listed, placed


def load_recipe(folder: Path, tokenizer: Path | None, report: Callable[[str], object]) -> Recipe:
    """The recipe for the checkpoint's type, holding its configuration."""
    recipe = find_recipe(policy_type_of(folder), report)
    config = load_config(folder, report)
    with explained(f"LeRobot cannot read {folder / CONFIG}"):
        made = recipe(config, Pretrained(folder, tokenizer))
    if config.type not in policy_types():
        # Ours refuse a faulty configuration in their own words, some only once they have a policy.
        check_recipe(made)
    return made


def load_policy(folder: Path, recipe: Recipe, report: Callable[[str], object]) -> PreTrainedPolicy:
    """Unlike LeRobot's `from_pretrained`, refuses weights that are not exactly the policy's.

    They stay in maps of the files, and count as float32 whichever float type those have them in.
    """
    # Building the modules may draw random numbers, which the caller may be counting on.
    with (
        explained("LeRobot cannot build this policy"),
        torch.random.fork_rng(devices=[]),
        without_weights(),
    ):
        policy = recipe.make_policy()
    check_policy(recipe, policy)
    if uses_adapter(folder, recipe.config.use_peft, report):
        config = adapter_config(folder)
        # Any other checkpoint exports where `peft` is not installed.
        from actuon.export.merging import load_merged

        cure = "Use the base that the adapter was trained on"
        base = _saved(base_of(folder, config, report), policy, recipe, cure, report)
        load_merged(policy, recipe, base, folder, config, report)
    else:
        cure = f"Use the {CONFIG} that was saved with these weights"
        saved = _saved(folder, policy, recipe, cure, report)
        replace_weights(policy, placed(saved, policy.state_dict(keep_vars=True), report))
    return policy.eval()


def _saved(
    folder: Path,
    policy: PreTrainedPolicy,
    recipe: Recipe,
    cure: str,
    report: Callable[[str], object],
) -> Saved:
    tensors = {name: each for name, each in saved_tensors(folder).items() if not is_statistic(name)}
    tensors = recipe.translated_weights(tensors)
    names = recipe.weight_names(policy, tensors)
    if unread := tensors.keys() - names.values():
        report(f"  Left out, as LeRobot's loader leaves them out: {listed(unread)}")
    source = folder / (INDEX if (folder / INDEX).exists() else WEIGHTS)
    return Saved(source, tensors, names, CONFIG, cure)
