"""A length in tokens for answers that arrive without one."""

import math
import re

# Han, kana, Hangul and their full-width punctuation: written without spaces, and about one token a character.
_DENSE = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]+")
_BYTES_PER_TOKEN = 4.5


def estimate_tokens(text: str) -> int:
    """An estimate that belongs to no one model's tokenizer, so that lengths compare across models."""
    dense = 0
    if not text.isascii():
        rest = _DENSE.sub("", text)
        dense, text = len(text) - len(rest), rest
    return dense + math.ceil(len(text.strip().encode(errors="replace")) / _BYTES_PER_TOKEN)
