"""BLEU against the golden set."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import Any

from evalhub.metrics.models import GoldenAnswer
from evalhub.traffic.models import Item

_HAN_OR_KANA = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_CLOSING_MARKS = "?!.。"


def question_key(query: str) -> str:
    plain = "".join(unicodedata.normalize("NFKC", query).casefold().split()).rstrip(_CLOSING_MARKS)
    return hashlib.blake2b(plain.encode(), digest_size=16).hexdigest()


def bleu(response: str, references: list[str]) -> float:
    """sacrebleu's sentence BLEU, from 0 to 100."""
    unspaced = any(_HAN_OR_KANA.search(reference) for reference in references)
    return min(_metric("zh" if unspaced else "13a").sentence_score(response, references).score, 100.0)


def golden_scores(item_ids: list[int]) -> dict[int, float]:
    """BLEU for each of these answers whose question is in the golden set."""
    if not GoldenAnswer.objects.exists():
        return {}
    answers = Item.objects.filter(response_b=None, text_removed=False)
    keys = {pk: question_key(query) for pk, query in answers.filter(pk__in=item_ids).values_list("pk", "query")}
    references = defaultdict(list)
    for key, reference in GoldenAnswer.objects.filter(key__in=set(keys.values())).values_list("key", "reference"):
        references[key].append(reference)
    matched = answers.filter(pk__in=[pk for pk, key in keys.items() if key in references])
    return {pk: bleu(response, references[keys[pk]]) for pk, response in matched.values_list("pk", "response")}


@cache
def _metric(tokenizer: str) -> Any:
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize=tokenizer, effective_order=True)
