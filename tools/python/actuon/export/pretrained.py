"""The configurations and tokenizers that a checkpoint names but does not hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actuon import Error
from actuon.export.errors import explained


@dataclass(frozen=True)
class Pretrained:
    """Looks for a name within the checkpoint's folder, and then wherever `transformers` does.

    It never fetches weights: the checkpoint holds them all.
    """

    checkpoint: Path = Path()
    tokenizer_folder: Path | None = None
    """If set, it has the tokenizer, whichever the checkpoint names."""

    def config(self, kind: Any, name: str) -> Any:
        """`kind` is a configuration class of `transformers`."""
        # This import takes seconds, which a policy that reads no text should not pay.
        from transformers.utils.hub import cached_file

        place = self.checkpoint / name / "config.json"
        with explained(f"cannot get the configuration of {name}; put a copy at {place}"):
            # Given a folder without the file, `transformers` would silently use its defaults.
            path = cached_file(self.located(name), place.name)
            if path is None:
                raise FileNotFoundError(f"{self.located(name)} has no {place.name}")
            return kind.from_pretrained(Path(path).parent)

    def tokenizer(self, name: str | None, subfolder: str = "") -> Any:
        from transformers import AutoTokenizer

        if self.tokenizer_folder is not None:
            if not (self.tokenizer_folder / "tokenizer.json").is_file():
                raise Error(f"tokenizer: expected {self.tokenizer_folder} to hold tokenizer.json")
            with explained(f"cannot load the tokenizer in {self.tokenizer_folder}"):
                return AutoTokenizer.from_pretrained(self.tokenizer_folder, trust_remote_code=False)
        if name is None:
            raise Error("the checkpoint names no tokenizer; give its folder with --tokenizer")
        with explained(
            f"cannot get the tokenizer {name}. Give a folder that holds it with --tokenizer, or, "
            "if it is gated, accept its terms on the Hugging Face Hub and run `hf auth login`"
        ):
            return AutoTokenizer.from_pretrained(
                self.located(name), subfolder=subfolder, trust_remote_code=False
            )

    def processor(self, kind: Any, name: str) -> Any:
        """`kind` is a class of `transformers` that prepares images, and perhaps text with them."""
        with explained(
            f"cannot get the image processor of {name}. Give a folder that holds its "
            "preprocessor_config.json and its tokenizer with --tokenizer"
        ):
            return kind.from_pretrained(self.processor_place(name), trust_remote_code=False)

    def processor_place(self, name: str) -> str:
        return str(self.tokenizer_folder or self.located(name))

    def located(self, name: str) -> str:
        """What `transformers` is to be asked for."""
        beside = self.checkpoint / name
        return str(beside) if beside.is_dir() else name
