"""Synthetic data for the studies: train a generator and sample it, then train a base and a teacher."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from filelock import FileLock

from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Grade, Outcome
from rewardmodel.generators.interface import Request
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.labelers import teacher
from rewardmodel.network.generation import LocalModel
from rewardmodel.network.tiny import one_thread
from rewardmodel.network.tiny_generator import train_generator
from rewardmodel.studies import chains, trials
from rewardmodel.studies.catalog import Setting
from rewardmodel.studies.chains import FOREIGN, HOME, Chain
from rewardmodel.studies.material import Item, Labels, Material, write_whole
from rewardmodel.training.settings import Preset, TrainingSettings

# Part of the folder's name. A change to anything in this module or in `chains` needs a new one.
VERSION = 1
# The generator's training solutions, and the relative frequency of their rarest fact.
WORKED, RAREST = {HOME: 7000, FOREIGN[0]: 3000, FOREIGN[1]: 2000}, 4e-5
GENERATOR = TrainingSettings(layers=3, batch_tokens=512, learning_rate=4e-3)
# Hot enough to try several results where it is unsure, with top-p to keep it fluent where it is sure.
SAMPLING: dict[str, Any] = {"temperature": 1.9, "top_p": 0.8, "max_tokens": 56, "concurrency": 256}
BASE = GENERATOR.but(layers=2)
# The generator writes one number at a time. The base reads a frequent step as one token: a model this small
# would otherwise need more updates to learn to check a sum than a study has time for.
GENERATOR_PIECES, BASE_PIECES = r"\d+|\n|[^\d\n]+", r",? ?[^,\n]+|\n"


class Size(NamedTuple):
    """The size of the practice data. Each part is a number of problems, and of samples for each."""

    name: str
    pool: tuple[int, int]
    teacher: tuple[int, int]
    validation: tuple[int, int]
    test: tuple[int, int]
    foreign: tuple[int, int]
    largest: int
    passes: int


QUICK = Size("quick", (400, 4), (400, 4), (60, 8), (100, 16), (40, 16), largest=320, passes=960)
FULL = Size("full", (1500, 8), (1500, 4), (200, 16), (300, 32), (100, 32), largest=800, passes=3200)

# The paper's setting. This generator has seen even the rarer facts a few times, so it seldom errs. A problem
# has only one sound solution, so a pool of a hundred times the budget takes many problems, sampled once.
RARE_WORKED, RARE_RAREST = 16_000, 1e-3
RARE_QUICK = Size("quick", (8000, 1), (0, 0), (150, 8), (300, 8), (0, 0), largest=80, passes=960)
RARE_FULL = Size("full", (40_000, 1), (0, 0), (500, 16), (1000, 16), (0, 0), largest=400, passes=3200)


def prepare(
    workspace: Path, quick: bool, progress: Progress, setting: Setting = Setting.FREQUENT_ERRORS
) -> Path:
    """Return the path of the material's file, which is made only if no earlier call made it."""
    if setting is Setting.RARE_ERRORS:
        make, size, name = _with_rare_errors, RARE_QUICK if quick else RARE_FULL, f"practice-{setting}"
    else:
        make, size, name = _with_frequent_errors, QUICK if quick else FULL, "practice"
    folder = workspace / f"{name}-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{size.name}.json"
    with FileLock(folder / "lock"), one_thread():
        if not path.exists():
            write_whole(path, make(folder, size, progress).model_dump_json())
    return path


def _with_frequent_errors(folder: Path, size: Size, progress: Progress) -> Material:
    # Drawn at full size in any case, so that one generator serves both sizes and has seen none of them.
    random, taken = Random(0), set[str]()
    parts = ("test", "validation", "pool", "teacher")
    drawn = {part: chains.draw(HOME, getattr(FULL, part)[0], random, taken) for part in parts}
    foreign = [chains.draw(family, FULL.foreign[0], random, taken) for family in FOREIGN]
    worked = [c for family, n in WORKED.items() for c in chains.draw(family, n, random, taken, RAREST)]
    generator = _language_model(folder / "generator", worked, GENERATOR, GENERATOR_PIECES, progress)

    writer = LocalModel(GeneratorSettings(generator_model=generator, **SAMPLING))
    items = {}
    for part, problems in drawn.items():
        count, samples = getattr(size, part)
        items[part] = _sample(writer, problems[:count], samples, part, progress)
    others = [chain for problems in foreign for chain in problems[: size.foreign[0]]]
    items["foreign"] = _sample(writer, others, size.foreign[1], "transfer", progress)

    unlabelled = [*items["pool"], *items["teacher"]]
    base = _language_model(folder / f"{size.name} base", unlabelled, BASE, BASE_PIECES, progress)
    pool, lessons = (list({item[:2]: item for item in items.pop(p)}.values()) for p in ("pool", "teacher"))
    material = Material(
        source="Practice problems, with simulated labels from an exact checker",
        pool=pool,
        settings=BASE.but(base_model=base, preset=Preset.FULL),
        largest=size.largest,
        passes=size.passes,
        **items,
    )
    progress.advance("Training the teacher")
    longer = material.model_copy(update={"passes": 6 * size.passes})
    with trials.trained(longer, lessons, Labels.TRUE_STEPS, 0, 1.0) as scorer:
        scored = trials.score(scorer, pool)
    material.pool = [
        i._replace(taught=teacher.ratings(s.step_scores)) for i, s in zip(pool, scored, strict=True)
    ]
    return material


def _with_rare_errors(folder: Path, size: Size, progress: Progress) -> Material:
    """Make the paper's setting. It serves only active learning, so it has no teacher or foreign problems."""
    random, taken = Random(0), set[str]()
    parts = ("test", "validation", "pool")
    drawn = {part: chains.draw(HOME, getattr(RARE_FULL, part)[0], random, taken) for part in parts}
    worked = chains.draw(HOME, RARE_WORKED, random, taken, RARE_RAREST)
    generator = _language_model(folder / "generator", worked, GENERATOR, GENERATOR_PIECES, progress)

    writer = LocalModel(GeneratorSettings(generator_model=generator, **SAMPLING))
    items = {}
    for part, problems in drawn.items():
        count, samples = getattr(size, part)
        items[part] = _sample(writer, problems[:count], samples, part, progress)
    base = _language_model(folder / f"{size.name} base", items["pool"], BASE, BASE_PIECES, progress)
    return Material(
        source="Practice problems with rare errors, and simulated labels from an exact checker",
        settings=BASE.but(base_model=base, preset=Preset.FULL),
        largest=size.largest,
        passes=size.passes,
        foreign=[],
        **items,
    )


def _language_model(
    folder: Path, texts: Sequence[Chain | Item], settings: TrainingSettings, pieces: str, progress: Progress
) -> str:
    if not folder.exists():
        with TemporaryDirectory(dir=folder.parent) as partial:
            worked = [Outcome(text.problem, text.steps, True) for text in texts]
            train_generator(worked, Path(partial, folder.name), settings, pieces, progress)
            Path(partial, folder.name).rename(folder)
    return str(folder)


def _sample(
    writer: LocalModel, problems: Sequence[Chain], samples: int, part: str, progress: Progress
) -> list[Item]:
    # Like lengths together, so that a batch waits for no straggler.
    ordered = sorted(problems, key=lambda chain: len(chain.steps))
    requests = (
        Request(chain, [{"role": "user", "content": chain.problem}], samples, seed=number * samples)
        for number, chain in enumerate(ordered)
    )
    items: dict[Chain, list[Item]] = defaultdict(list)
    for request, replies in writer.generate(requests):
        progress.advance(f"Sampling for the {part} problems", len(items), len(problems))
        chain = request.key
        for reply in replies:
            steps = tuple(reply.text.strip().split("\n"))
            answer = None if reply.truncated else chains.answer_of(steps)
            grade = Grade.CORRECT if answer == chain.answer else Grade.WRONG if answer else Grade.UNDECIDED
            items[chain].append(
                Item(chain.problem, steps, grade, answer, chain.family, chains.check(chain, steps))
            )
    return [item for chain in problems for item in items[chain]]
