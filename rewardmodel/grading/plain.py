"""Groups answers for a majority vote, without algebra."""

from rewardmodel.grading.notation import read_number
from rewardmodel.grading.reading import read_answer
from rewardmodel.grading.values import is_words, without_spaces


def vote_key(text: str | None) -> str | None:
    """The normalized answer by which majority voting groups solutions, or None if there is no answer."""
    answer = read_answer(text)
    if answer is None or answer.choice:
        return answer.choice if answer else None
    if answer.unit_in_doubt:
        return without_spaces(answer.as_algebra)
    if (number := read_number(answer.latex)) is not None:
        return f"{number.numerator:x}/{number.denominator:x}"
    return answer.latex.casefold() if is_words(answer) else without_spaces(answer.latex)
