"""Which arm is the control, going by the names. A wrong guess flips every sign."""

import re
from collections.abc import Collection

from liftwatch.settings.values import folded, words

CONTROL_WORDS = {
    "control", "ctrl", "baseline", "original", "holdout",
    "kontrolle", "kontrollgruppe", "témoin", "contrôle", "controle", "オリジナル", "コントロール",
}  # fmt: skip
CONTROL_NAMES = re.compile(
    r"((variant|variation|group|arm|version|v)[ _-]?)?(a|0)|off|false|no|old|default|current|existing|legacy"
)
LETTER_B = re.compile(r"(?<![A-Z])B(?![a-z])|(?i:(?<![a-z])(variant|variation)?b(?![a-z]))")


def likely_control(names: Collection[str]) -> str | None:
    guesses = [name for name in names if says_control(name)]
    guesses = guesses or [name for name in names if CONTROL_NAMES.fullmatch(folded(name))]
    if len(guesses) != 1:
        return None
    # Beside "Variant B", "Variant A" is the control. Beside "Homepage" it is the challenger.
    if re.fullmatch(r"varia\w+[ _-]?a", folded(guesses[0])) and len(names) > 1:
        return guesses[0] if any(map(LETTER_B.search, names)) else None
    return guesses[0]


def says_control(label: str) -> bool:
    parts = set(re.findall(r"[^\W\d_]+", words(label)))
    return bool(parts & CONTROL_WORDS) and not parts & {"non", "not", "no"}
