"""Public data sets that can be fetched by name, and their download."""

import errno
import logging
from pathlib import Path
from typing import Any, NamedTuple

from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Split

_PRM800K = "https://github.com/openai/prm800k/raw/7ecc794703b2877f63226f2477a49b34f9b25163/prm800k"
_GSM8K = (
    "https://raw.githubusercontent.com/openai/grade-school-math/"
    "3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data"
)
_MATH_CREDIT = "MATH (Hendrycks et al., 2021; hendrycks/math, MIT licence), as split in openai/prm800k"
TIMEOUT_SECONDS = 30


class PublishedFile(NamedTuple):
    name: str
    """In the cache, and on a mirror."""
    url: str
    split: Split
    size: int
    sha256: str


class DataSet(NamedTuple):
    title: str
    holds: str
    credit: str
    files: tuple[PublishedFile, ...]
    """Test files first, so that a problem that is in both stays out of training."""

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def _prm800k(part: str, size: int, sha256: str) -> PublishedFile:
    split = Split(part.rpartition("_")[2])
    return PublishedFile(f"prm800k-{part}.jsonl", f"{_PRM800K}/data/{part}.jsonl", split, size, sha256)


_MATH_500 = PublishedFile(
    "math-test.jsonl",
    f"{_PRM800K}/math_splits/test.jsonl",
    Split.TEST,
    446_564,
    "35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132",
)
_MATH_TRAIN = PublishedFile(
    "math-train.jsonl",
    f"{_PRM800K}/math_splits/train.jsonl",
    Split.TRAIN,
    10_896_985,
    "90d96daeac3fe343ebb1e22ce93dd99690f75983e957f88de42f87cffe1e8076",
)
DATA_SETS = {
    "prm800k": DataSet(
        "PRM800K",
        "Step labels on MATH solutions, in their published splits",
        "PRM800K (Lightman et al., 2023; openai/prm800k, MIT licence), labelled by OpenAI's labelers, "
        f"on {_MATH_CREDIT}",
        (
            _prm800k(
                "phase1_test", 829_105, "f4b3bc5b095e45c816453dc4d748b755c680d61d55f9895d929a335b487c727d"
            ),
            _prm800k(
                "phase2_test", 12_240_719, "6b172efa884ac8341a946dd82e06947c135b7254109fb3f7aa907c715d98aaad"
            ),
            _prm800k(
                "phase1_train", 7_900_236, "e9da6a73f827ffb9a8c0dc644c541d34ed76b3d4d1e4896ff5f7b37ddf5ae34d"
            ),
            _prm800k(
                "phase2_train",
                456_135_365,
                "1110237feeb51d1bc200cb37b8f965cfdc1036eac7d506094049366fe7dc1089",
            ),
        ),
    ),
    "math-500": DataSet("MATH-500", "The paper's 500 test problems", _MATH_CREDIT, (_MATH_500,)),
    "math": DataSet("MATH", "Those, and its 12,000 train problems", _MATH_CREDIT, (_MATH_500, _MATH_TRAIN)),
    "gsm8k": DataSet(
        "GSM8K",
        "1,319 test and 7,473 train word problems",
        "GSM8K (Cobbe et al., 2021; openai/grade-school-math, MIT licence)",
        (
            PublishedFile(
                "gsm8k-test.jsonl",
                f"{_GSM8K}/test.jsonl",
                Split.TEST,
                749_738,
                "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14",
            ),
            PublishedFile(
                "gsm8k-train.jsonl",
                f"{_GSM8K}/train.jsonl",
                Split.TRAIN,
                4_166_206,
                "17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465",
            ),
        ),
    ),
}


def name_of(typed: str) -> str:
    """`MATH500` is `math-500`."""
    for name in DATA_SETS:
        if name.replace("-", "") == "".join(filter(str.isalnum, typed.casefold())):
            return name
    raise Refusal(f"There is no data set {typed!r:.40}. Choose from {', '.join(DATA_SETS)}.")


class _Bar:
    """What pooch takes for a progress bar."""

    def __init__(self, file: PublishedFile, progress: Progress) -> None:
        self._file, self._progress, self._done = file, progress, 0

    def update(self, size: int) -> None:
        self._done = min(self._done + size, self._file.size)
        self._progress.advance(f"Downloading {self._file.name}", self._done, self._file.size)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass


def download(data_set: DataSet, cache: Path, mirror: str, progress: Progress) -> list[Path]:
    """A file that is in the cache, with the right checksum, is not downloaded again."""
    import pooch  # slow to import

    pooch.get_logger().setLevel(logging.ERROR)
    paths = []
    for file in data_set.files:
        url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
        bar: Any = _Bar(file, progress)
        downloader = pooch.HTTPDownloader(bar, chunk_size=2**18, timeout=TIMEOUT_SECONDS)
        try:
            paths.append(
                Path(pooch.retrieve(url, f"sha256:{file.sha256}", file.name, cache, downloader=downloader))
            )
        except (OSError, ValueError) as error:
            # A full disk is no fault of the download, and the caller names it.
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            answer = getattr(error, "response", None)
            cause = (
                "could not be downloaded"
                if answer is None
                else f"was refused with status {answer.status_code}"
            )
            if not isinstance(error, OSError):
                cause = "came with the wrong checksum, and was thrown away"
            raise Refusal(f"{file.name} {cause}. {_by_hand(data_set)}") from None
    return paths


def _by_hand(data_set: DataSet) -> str:
    steps = (
        f"{f.url}\n  stepmark import {f.url.rpartition('/')[2]} --project P --split {f.split}"
        for f in data_set.files
    )
    return "\n".join(
        ["Get each file elsewhere, then upload it with that split, or run the command under it:", *steps]
    )
