"""FAST's decoding, with fixed shapes, so that it is traced into the bundle.

A token stands for some bytes. Together those are UTF-8, each character is a quantised cosine
coefficient, and a token may end within a character.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from actuon import Error
from actuon.export.configuration import read_json
from actuon.export.decoding import unless
from actuon.export.errors import explained

SETTINGS = "processor_config.json"
_SUBFOLDER = "bpe_tokenizer"
_LONGEST_CHARACTER = 4


@dataclass(frozen=True)
class FastTokenizer:
    """What LeRobot reads of FAST's processor, under its names."""

    bpe_tokenizer: Any
    scale: float
    min_token: int

    @classmethod
    def load(cls, checkpoint: Path, name: str) -> "FastTokenizer":
        """From its data alone: the code that is published beside that is never run."""
        from transformers import PreTrainedTokenizerFast
        from transformers.utils.hub import cached_file

        beside = checkpoint / name
        place = str(beside) if beside.is_dir() else name
        with explained(f"cannot get the action tokenizer {name}; put a copy at {beside}"):
            settings = read_json(Path(str(cached_file(place, SETTINGS))))
            inner = cached_file(
                place,
                "tokenizer.json",
                subfolder=_SUBFOLDER,
                _raise_exceptions_for_missing_entries=False,
            )
            tokenizer = PreTrainedTokenizerFast.from_pretrained(
                place, subfolder=_SUBFOLDER if inner else ""
            )
            return cls(tokenizer, float(settings["scale"]), int(settings["min_token"]))

    def spellings(self) -> list[bytes]:
        """The bytes of each token."""
        from tokenizers.decoders import ByteLevel
        from transformers.convert_slow_tokenizer import bytes_to_unicode

        tokenizer = self.bpe_tokenizer
        decoder = tokenizer.backend_tokenizer.decoder
        if not isinstance(decoder, ByteLevel) or tokenizer.clean_up_tokenization_spaces:
            raise Error(
                "the action tokenizer: expected a byte-level decoder and no cleaning up of spaces; "
                f"got {decoder} and {tokenizer.clean_up_tokenization_spaces=}"
            )
        letters = bytes_to_unicode()  # type: ignore[no-untyped-call]
        byte_of = {letter: byte for byte, letter in letters.items()}
        vocabulary = tokenizer.get_vocab()
        spellings = [b""] * (max(vocabulary.values()) + 1)
        for token, number in vocabulary.items():
            is_bytes = all(letter in byte_of for letter in token)
            spellings[number] = (
                bytes(map(byte_of.__getitem__, token)) if is_bytes else token.encode()
            )
        return spellings


class FastDecoder(nn.Module):
    """From FAST's tokens to [horizon, joints], as LeRobot's relaxed decoding does it.

    So a token past the vocabulary is skipped, and the coefficients are cut or padded.
    """

    def __init__(self, tokenizer: FastTokenizer, horizon: int, joints: int) -> None:
        super().__init__()
        self.scale, self.lowest, self.shape = (
            tokenizer.scale,
            tokenizer.min_token,
            (horizon, joints),
        )
        spellings = [*tokenizer.spellings(), b""]
        self.skipped = len(spellings) - 1
        """The first token that stands for nothing."""
        leads = [[at for at, byte in enumerate(each) if not _continues(byte)] for each in spellings]
        self._bytes = _Lists([list(each) for each in spellings])
        self._leads = _Lists(leads)
        times, frequencies = torch.arange(horizon).double()[:, None], torch.arange(horizon).double()
        cosines = torch.cos(math.pi * (times + 0.5) * frequencies / horizon)
        self._basis = (
            cosines * torch.where(frequencies == 0, 1, 2).double().div(horizon).sqrt()
        ).float()

    def forward(self, tokens: Tensor) -> Tensor:
        """`tokens` is one line, of which none is negative."""
        tokens = tokens.clamp(max=self.skipped)
        byte_counts, lead_counts = self._bytes.counts[tokens], self._leads.counts[tokens]
        wanted = torch.arange(math.prod(self.shape))
        is_given = wanted < lead_counts.sum()

        # Where each character starts among all the bytes, and then its bytes and one more.
        owner, within = _owners(lead_counts, wanted)
        starts = (byte_counts.cumsum(0) - byte_counts)[owner] + self._leads.at(
            tokens[owner], within
        )
        places = starts[:, None] + torch.arange(_LONGEST_CHARACTER + 1)
        owner, within = _owners(byte_counts, places)
        found = torch.where(places < byte_counts.sum(), self._bytes.at(tokens[owner], within), 0)
        codes, is_broken = _characters(found.float(), wanted == wanted[-1])
        is_broken = is_given & (is_broken | ((wanted == 0) & (starts > 0)))

        coefficients = torch.where(is_given, codes + self.lowest, 0.0) / self.scale
        coefficients = unless(
            lead_counts.sum() == 0, "the model's tokens hold no coefficient", coefficients
        )
        coefficients = unless(
            is_broken, "the model's tokens end or begin within a coefficient", coefficients
        )
        # A matrix product would be rounded to 16 bits with the model's.
        return (self._basis[:, :, None] * coefficients.reshape(self.shape)).sum(1)


class _Lists:
    """Integers for each token, in one table."""

    def __init__(self, lists: list[list[int]]) -> None:
        self.counts = torch.tensor([len(each) for each in lists])
        self._firsts = self.counts.cumsum(0) - self.counts
        self._all = torch.tensor([number for each in lists for number in each])

    def at(self, tokens: Tensor, places: Tensor) -> Tensor:
        """A place past a token's list gives a number of no meaning."""
        return self._all[(self._firsts[tokens] + places).clamp(max=len(self._all) - 1)]


def _owners(counts: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    """With runs of these lengths end to end: the run at each place, and the place within it."""
    ends = counts.cumsum(0)
    owner = (ends[:-1] <= places[..., None]).sum(-1)
    return owner, places - (ends - counts)[owner]


def _continues(byte: Any) -> Any:
    return (byte >= 0x80) & (byte < 0xC0)


def _characters(found: Tensor, is_last: Tensor) -> tuple[Tensor, Tensor]:
    """Of [characters, 5] bytes: each code point, and whether it is no UTF-8."""
    lead = found[:, 0]
    more = (lead >= 0xC0).float() + (lead >= 0xE0).float() + (lead >= 0xF0).float()
    place = more.long()
    codes = lead - torch.tensor([0.0, 0xC0, 0xE0, 0xF0])[place]
    is_broken = lead > 0xF4
    for count in range(1, _LONGEST_CHARACTER + 1):
        byte, belongs = found[:, count], more >= count
        codes = torch.where(belongs, codes * 64 + (byte - 0x80).clamp(0, 63), codes)
        # What follows the last coefficient is cut off.
        is_stray = (more == count - 1) & _continues(byte) & ~is_last
        is_broken = is_broken | (belongs & ~_continues(byte)) | is_stray
    is_overlong = codes < torch.tensor([0.0, 0x80, 0x800, 0x10000])[place]
    is_reserved = ((codes >= 0xD800) & (codes < 0xE000)) | (codes > 0x10FFFF)
    return codes, is_broken | is_overlong | is_reserved
