"""The README.md of a released data set, as the Hugging Face Hub reads it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import yaml

from rewardmodel.formats import prm800k
from rewardmodel.formats.writing import Output
from rewardmodel.labels.agreement import Agreement

_COMPLETION = {"text": "string", "rating": "int64", "flagged": "bool"}
# Stated, since a type that is guessed from a file's first rows can be wrong for its later ones.
FEATURES: dict[Output, dict[str, Any]] = {
    Output.PRM800K: {
        "labeler": "string",
        "timestamp": "string",
        "generation": "int64",
        "is_quality_control_question": "bool",
        "is_initial_screening_question": "bool",
        "question": {
            **dict.fromkeys(("problem", "ground_truth_solution", "ground_truth_answer"), "string"),
            "pre_generated_steps": ["string"],
            "pre_generated_answer": "string",
            "pre_generated_verifier_score": "float64",
        },
        "label": {
            "steps": [
                {
                    "completions": [_COMPLETION],
                    "human_completion": {**_COMPLETION, "source": "string", "corrected_rating": "int64"},
                    "chosen_completion": "int64",
                }
            ],
            "total_time": "float64",
            "finish_reason": "string",
        },
    },
    Output.TRL: {"prompt": "string", "completions": ["string"], "labels": ["bool"]},
    Output.MATH_SHEPHERD: {"input": "string", "label": "string"},
    Output.PROCESSBENCH: {
        **dict.fromkeys(("id", "generator", "problem"), "string"),
        **{"steps": ["string"], "final_answer_correct": "bool", "label": "int64"},
    },
    # Messages keep the keys that they came with, so their types cannot be stated.
    Output.MESSAGES: {},
}
MAKERS = {"human": "People", "model": "A model", "simulated": "Simulation"}


class Part(NamedTuple):
    """One split's file."""

    split: str
    records: int
    problems: int
    sha256: str

    @property
    def path(self) -> str:
        return f"data/{self.split}.jsonl"


@dataclass(frozen=True)
class Facts:
    title: str
    made_on: date
    format: Output
    description: str
    license: str | None
    choices: Sequence[str]
    """The filters that were in force, in words."""
    parts: Sequence[Part]
    ratings: Mapping[str, int]
    labelers: int
    quality_control: int
    agreement: Agreement
    sources: Sequence[tuple[str, str, int]]
    """Where labels came from, who made them, and how many."""
    generators: Mapping[str, int]
    credits: Sequence[str]
    suggested: int = 0
    """Labels that were made with a judge's suggestion in sight."""
    accepted: str = ""
    """What to say of judges' verdicts that stand for people's."""


def _feature(shape: Any) -> dict[str, Any]:
    if isinstance(shape, dict):
        return {"struct": [{"name": name, **_feature(inner)} for name, inner in shape.items()]}
    if isinstance(shape, list):
        return {"list": next(iter(_feature(shape[0]).values()))}
    return {"dtype": shape}


def _text(value: object) -> str:
    """Escape a user's text, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|#&$]", r"\\\g<0>", " ".join(str(value).split()))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = ([f"{cell:,}" if isinstance(cell, int) else _text(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def _agreement(found: Agreement) -> str:
    if found.first_error is None:
        return "No solution has two finished labels, so agreement was not measured."
    alpha = "" if found.alpha is None else f" Krippendorff's alpha over single steps is {found.alpha:.2f}."
    return (
        f"Pairs of labels on one solution: {found.pairs:,}. Of them {found.first_error:.0%} put the "
        f"first error at the same step, or both find none.{alpha} That is before any ruling."
    )


def data_card(facts: Facts) -> str:
    files = [{"split": part.split, "path": part.path} for part in facts.parts if part.records]
    marks_suggestions = facts.suggested and facts.format is Output.PRM800K
    features = FEATURES[facts.format] | ({prm800k.SUGGESTED: "bool"} if marks_suggestions else {})
    metadata = {
        "pretty_name": facts.title,
        **({"license": facts.license} if facts.license else {}),
        "task_categories": ["token-classification"],
        "tags": ["process-supervision", "reward-model", facts.format.value],
        "configs": [{"config_name": "default", "data_files": files}],
        **({"dataset_info": {"features": _feature(features)["struct"]}} if features else {}),
    }
    ratings = ", ".join(f"{count:,} {name}" for name, count in facts.ratings.items())
    counted = {
        "Labelers, who appear only as pseudonyms": facts.labelers,
        "Answers to gold and screening questions": facts.quality_control,
        "Labels that were made with a judge's suggestion in sight": facts.suggested,
    }
    counts = [f"{what}: {count:,}." for what, count in counted.items() if count]
    sections = [
        f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---",
        f"# {_text(facts.title)}",
        facts.description,
        f"Ratings of the steps of solutions, in the `{facts.format}` format, frozen with Stepmark on "
        f"{facts.made_on}. No problem is in two splits. {_text(' '.join(facts.choices))}",
        "## Files",
        _table(["File", "Records", "Problems", "SHA-256"], ((p.path, *p[1:]) for p in facts.parts)),
        "`sha256sum -c SHA256SUMS` checks them, and `datasets.load_dataset` opens this folder.",
        "## Labels",
        " ".join([f"The labels in these files have {ratings} ratings.", *counts]),
        _table(["Source", "Made by", "Labels"], ((name, MAKERS[by], n) for name, by, n in facts.sources)),
        _text(facts.accepted),
        _agreement(facts.agreement),
        "## Solutions",
        _table(["Generator", "Labels"], ((name or "Not stated", n) for name, n in facts.generators.items())),
        *(["## Credit", "\n".join(f"- {credit}" for credit in facts.credits)] if facts.credits else []),
    ]
    return "\n\n".join(section.strip() for section in sections if section) + "\n"
