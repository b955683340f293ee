import pytest

from evalhub.core.errors import UserError
from judges.guard.rules import GuardPolicy


@pytest.mark.parametrize(
    ("answer", "language", "line"),
    [
        ("請在 iPhone 的 Settings 裡重設密碼。", "auto", "partial_zh_hant"),
        ("The character 好 means good.", "auto", "partial_en"),
        ("設定でパスワードを変更します。", "auto", "partial_en"),
        ("In English.", "zh-hant", "partial_zh_hant"),
        ("中文回答", "en", "partial_en"),
    ],
)
def test_the_disclaimer_is_in_the_answers_language_unless_one_is_set(answer, language, line):
    policy = GuardPolicy(language=language)
    assert policy.disclaimer(0.7, answer) == getattr(policy, line)


def test_thresholds_out_of_order_are_refused():
    with pytest.raises(UserError, match="partial_from must not be above grounded_from"):
        GuardPolicy().changed({"partial_from": 0.9})
