"""Compiles a tokenizer and the form of a prompt into a bundle's text section.

    form = PromptForm(
        length=200, template="Task: {task}, State: {state};\\nAction: ", strip=True, blanked="_\\n"
    )
    bins = find_state_bins(input_index=2, joints=6, bin_states=...)
    prompt = compile_prompt(tokenizer, form, bins)
    tokens, mask = prompt.build("pick up the cube", state)
    fixed, rows = prompt.pruned("pick up the cube")

`prompt.section` is what the bundle stores. Every refusal is an `actuon.Error`.
"""

from actuon.export.text.form import PromptForm
from actuon.export.text.prompt import Prompt, compile_prompt
from actuon.export.text.state_bins import StateBins, find_state_bins

__all__ = ["Prompt", "PromptForm", "StateBins", "compile_prompt", "find_state_bins"]
