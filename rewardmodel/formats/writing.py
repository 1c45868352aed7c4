"""Labels as text, in any format that holds them."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

from rewardmodel.core.records import Rating
from rewardmodel.formats import math_shepherd, messages, native, prm800k, processbench, step_table, trl
from rewardmodel.formats.entries import Judged


class Output(StrEnum):
    PRM800K = "prm800k"
    SOLUTIONS = "solutions"
    TRL = "trl"
    PROCESSBENCH = "processbench"
    MATH_SHEPHERD = "math-shepherd"
    CSV = "csv"
    NATIVE = "native"
    MESSAGES = "messages"

    @property
    def holds_conversations(self) -> bool:
        """The others have no place for the turns between the steps, without which a rating makes no sense."""
        return self in (Output.MESSAGES, Output.SOLUTIONS, Output.NATIVE, Output.CSV)

    @property
    def suffix(self) -> str:
        return ".csv" if self is Output.CSV else ".jsonl"

    @property
    def content_type(self) -> str:
        return "text/csv; charset=utf-8" if self is Output.CSV else "application/jsonl"


class Neutral(StrEnum):
    """What a neutral rating becomes in a format that has only two."""

    POSITIVE = "positive"
    NEGATIVE = "negative"


def records(format: Output, labels: Iterable[Judged], neutral: Neutral = Neutral.POSITIVE) -> Iterator[str]:
    """Each piece is one record: a line, or in CSV the lines of one label."""
    lowest_good = Rating.NEUTRAL if neutral is Neutral.POSITIVE else Rating.POSITIVE
    for number, judged in enumerate(labels, start=1):
        match format:
            case Output.PRM800K:
                yield prm800k.write(judged.records[0].header, judged.records[0].document)
            case Output.TRL:
                yield from trl.write(judged.trajectory(), lowest_good)
            case Output.MATH_SHEPHERD:
                yield from math_shepherd.write(judged.trajectory(), lowest_good)
            case Output.PROCESSBENCH:
                yield from processbench.write(judged)
            case Output.CSV:
                yield (step_table.HEADER if number == 1 else "") + step_table.write(judged, number)
            case Output.MESSAGES:
                yield messages.write(judged.entry, judged.sample, judged.records[0])
            case Output.NATIVE:
                yield native.write_label(judged)
