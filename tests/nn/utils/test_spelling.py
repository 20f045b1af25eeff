"""The check of text labels."""

import string

import pytest

from nn.utils.spelling import require_clean_labels

USUAL = {"ab": 50, "Adelie": 50, "7": 50, "M": 50}


@pytest.mark.parametrize(
    "stray",
    [
        *("ab ", "\ufeffab", "AB", "<b>ab</b>", "**ab**", "\x1b[32mab\x1b[0m", '"ab"', "ab.", "m"),
        *("Adélie", "Adlie", "Adelei", "Adelie\nsecond line", "7.0", "07", "", "NA", "Total"),
    ],
)
def test_another_spelling_a_gap_or_a_total_is_no_class(stray):
    for counts, known in [(USUAL | {stray: 1}, ()), ({stray: 1}, list(USUAL))]:
        with pytest.raises(ValueError, match="as numbers") as refusal:
            require_clean_labels(counts, known)
        assert repr(stray) in str(refusal.value)


@pytest.mark.parametrize(
    "labels",
    [
        ["A+", "A-", "A*", "A", "C", "C++", "C#", "<5", ">5", "Na"],
        ["class1", "class2", "<unk>", "<pad>", "unk"],
        ["male", "female"],
        list(string.printable + "éè"),
    ],
)
def test_labels_that_are_merely_alike_pass(labels):
    assert require_clean_labels(dict.fromkeys(labels, 50) | {labels[-1]: 1}) is None


def test_classes_that_a_model_has_are_not_doubted():
    counts = {"Zambia": 50, "Gambia": 1, "NA": 1, "ab": 1, "AB": 1}
    assert require_clean_labels(counts, known=list(counts)) is None
