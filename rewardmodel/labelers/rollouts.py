"""A step is wrong when no completion from it reaches the answer, as in Math-Shepherd and OmegaPRM."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from collections.abc import Generator as Coroutine

from rewardmodel.core.records import Grade
from rewardmodel.generators import prompts
from rewardmodel.generators.interface import Generator
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.grading import Grader
from rewardmodel.labelers import Ratings, Subject, up_to
from rewardmodel.text.answers import final_answer

ROLLOUTS = 8

# Yields how many steps to keep, and is sent the best grade that completions from there reach.
Search = Coroutine[int, Grade, Ratings]


def search(steps: int) -> Search:
    """Halves the range between a prefix that can reach the answer and one that cannot."""
    grade = yield steps
    if grade is Grade.CORRECT:
        return up_to(None, steps)
    good, bad = 0, steps
    while bad - good > 1 and grade is not Grade.UNDECIDED:
        middle = (good + bad) // 2
        grade = yield middle
        good, bad = (middle, bad) if grade is Grade.CORRECT else (good, middle)
    # A generator that cannot solve the problem at all says nothing about the first step.
    if grade is Grade.UNDECIDED or (good == 0 and (yield 0) is not Grade.CORRECT):
        return [*up_to(None, good), *[None] * (steps - good)]
    return up_to(bad - 1, steps)


def label(
    subjects: Sequence[Subject],
    generator: Generator,
    settings: GeneratorSettings,
    grader: Grader,
    rollouts: int = ROLLOUTS,
    answer_marker: str = "",
    on_refusal: Callable[[str], None] = lambda message: None,
) -> Iterator[tuple[int, Ratings | None]]:
    """Each subject's index with its ratings. All the searches take their next step together.

    A rollout that the server refuses did not fail. Unless another succeeds, its subject gets no ratings.
    """
    searches = {index: search(len(subject.steps)) for index, subject in enumerate(subjects)}
    prefixes = {index: subjects[index].steps[: next(running)] for index, running in searches.items()}
    while prefixes:
        answers: dict[int, list[str | None]] = defaultdict(list)
        refusals: dict[int, str] = {}
        requests = []
        for index, prefix in prefixes.items():
            is_whole = len(prefix) == len(subjects[index].steps)
            if is_whole and (given := final_answer("\n\n".join(prefix), answer_marker)):
                answers[index].append(given)
            else:
                requests.append(prompts.solve(settings, index, subjects[index].problem, rollouts, prefix))
        for request, replies in generator.generate(requests):
            if replies and replies[0].refusal:
                refusals[request.key] = replies[0].refusal
            answers[request.key] += [
                None if reply.truncated else final_answer(reply.text, answer_marker) for reply in replies
            ]
        for index in list(prefixes):
            grades = grader.grade([(given, subjects[index].answer) for given in answers[index]])
            best = next(grade for grade in (Grade.CORRECT, Grade.WRONG, Grade.UNDECIDED) if grade in grades)
            if index in refusals and best is not Grade.CORRECT:
                del prefixes[index]
                on_refusal(refusals[index])
                yield index, None
                continue
            try:
                prefixes[index] = subjects[index].steps[: searches[index].send(best)]
            except StopIteration as end:
                del prefixes[index]
                yield index, end.value
