"""Cleans a task as a question: lower case, no quotes or label around it, and one sentence."""

import sys
from collections.abc import Iterable
from typing import Any

from actuon.export.text.form import Edit, Place, Rewrite

# Between two sentences. The tab tells it from a semicolon of the task's own, and is blanked last.
_BREAK = ";\t"
# A capital sigma's lower case depends on its neighbours. The others match an "i" or an "s" where
# case is ignored, though they are not lowered to one.
_REFUSED = "\u03a3\u0130\u0131\u017f"


def one_sentence(labels: Iterable[str], around: str, trailing: str) -> dict[str, Any]:
    """Arguments of a `PromptForm`. White space collapses, and "; " joins the sentences.

    Args:
        labels: In lower case. Any number of them are taken off the start.
        around: Characters that are taken off both ends.
        trailing: Those that are taken off the end alone.
    """
    rewrites = [
        # A lone sentence would keep such punctuation, and the first of several lose it.
        Rewrite(Place.START, _BREAK, None),
        *(Rewrite(Place.START, pattern, "") for pattern in (*labels, *around, " ")),
        Rewrite(Place.ANYWHERE, "  ", " "),
        *(
            Rewrite(Place.ANYWHERE, pattern, _BREAK)
            for pattern in (_BREAK * 2, f" {_BREAK}", f"{_BREAK} ")
        ),
        *(Rewrite(Place.END, pattern, "") for pattern in (_BREAK, *around, *trailing, " ")),
    ]
    edits = tuple(
        Edit(point, point, new)
        for point in range(sys.maxunicode + 1)
        if (new := _edited(chr(point))) != chr(point)
    )
    return {
        "strip": True,
        "edits": edits,
        "rewrites": tuple(rewrites),
        "blanked": "\t",
        # Whether LeRobot keeps a label that nothing follows depends on the order of its steps.
        "needs_task": True,
    }


def _edited(character: str) -> str | None:
    if character in _REFUSED:
        return None
    if character in ".!?":
        return _BREAK
    return " " if character.isspace() else character.lower()
