"""Splitting an imported completion so that its ratings and step scores stay on their steps."""

from dataclasses import replace

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import MAX_STEPS
from rewardmodel.formats.entries import Sample
from rewardmodel.formats.notes import Note, Notes
from rewardmodel.text.steps import Splitter, is_loop

OLD_CUT = Note(
    "Solutions with ratings or step scores, which keep the cut of the splitter's first version",
    "If those are for today's steps, choose the splitter in the import, as with `--split-by auto`.",
)
LOOP = Note(
    f"Solutions that repeat themselves past {MAX_STEPS:,} steps, which are stored as truncated",
    "They get no answer, label or score.",
)


def cut(sample: Sample, splitter: Splitter, chosen: bool, notes: Notes) -> None:
    """Give the sample its steps, or refuse it.

    A file does not say which version of the splitter its ratings were made for. Unless the splitter was
    `chosen` for this file, they are taken to be for the first version wherever they fit its steps.
    """
    if sample.steps is None:
        if sample.thinking:
            sample.completion = f"<think>{sample.thinking}</think>{sample.completion}"
        result = splitter.split(sample.completion)
        misfit = _misfit(sample, len(result.steps))
        if misfit or (not chosen and (sample.ratings or sample.step_scores)):
            old = replace(splitter, version=1).split(sample.completion)
            if old != result and not _misfit(sample, len(old.steps)):
                result = old
                if not misfit:
                    notes.add(OLD_CUT)
        sample.thinking, sample.steps = result
        if (
            len(sample.steps) > MAX_STEPS
            and is_loop(sample.steps)
            and not (sample.ratings or sample.step_scores)
        ):
            sample.steps, sample.truncated = sample.steps[:MAX_STEPS], True
            notes.add(LOOP)
    if cause := _misfit(sample, len(sample.steps)):
        raise Refusal(cause)


def _misfit(sample: Sample, count: int) -> str:
    if count > MAX_STEPS:
        return f"the solution has {count:,} steps, and the limit is {MAX_STEPS:,}"
    if sample.ratings and len(sample.ratings) > count:
        return f"`ratings` has {len(sample.ratings)} values for {count} steps"
    if sample.step_scores and len(sample.step_scores) != count:
        return f"`step_scores` has {len(sample.step_scores)} values for {count} steps"
    return ""
