"""Turns text that users wrote into HTML in which nothing runs and nothing is fetched."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

import nh3
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

# Without the image rule, an image is a link that a person may choose to follow. Without the reference rule, a line
# such as "[1]: https://..." stays visible, and without entities "&lt;" reads as it was written.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference", "entity"])
_CLEANER = nh3.Cleaner(
    attributes={"a": {"href"}, "ol": {"start"}},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)


def markdown_html(text: str) -> SafeString:
    return mark_safe(_CLEANER.clean(_MARKDOWN.render(text)))


def diff_html(old: str, new: str) -> SafeString:
    """Every line of both texts, with the changed words marked inside changed lines."""
    lines = format_html_join("", "<{0}>{1}</{0}>", _diff_lines(old.splitlines(), new.splitlines()))
    return format_html('<div class="diff">{}</div>', lines)


def _diff_lines(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        removed, added = "\n".join(old[old_start:old_end]), "\n".join(new[new_start:new_end])
        if change == "replace":
            yield from zip(("del", "ins"), _mark_words(removed, added), strict=True)
        elif change == "insert":
            yield "ins", added
        else:
            yield "del" if change == "delete" else "span", removed


def _mark_words(old: str, new: str) -> list[SafeString]:
    sides = [re.findall(r"[A-Za-z0-9]+\s*|.", text, re.DOTALL) for text in (old, new)]
    changes = SequenceMatcher(None, sides[0], sides[1]).get_opcodes()
    marked = []
    for words, offset in zip(sides, (0, 2), strict=True):
        runs = ((change, escape("".join(words[at[offset] : at[offset + 1]]))) for change, *at in changes)
        marked.append(
            mark_safe("".join(run if kind == "equal" else f"<mark>{run}</mark>" for kind, run in runs if run))
        )
    return marked
