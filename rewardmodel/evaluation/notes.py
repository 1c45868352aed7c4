"""What a report left out or counted in a special way, as sentences for the page and the command."""

from collections.abc import Mapping
from typing import Any

_ON_POOL = {
    "all_undecided": "Problems whose samples are all undecided, which count as unsolved",
    "ungraded": "Problems left out, as no reference answer or outcome has graded their samples",
    "smaller": "Problems with fewer samples than the largest N, which use all they have",
    "without_answer": "Samples with no answer, which cannot win",
    "undecided": "Undecided answers, which count as not right",
}
_ON_LABELS = {
    "model_selected": "Labelled solutions left out, as a model picked them",
    "no_verdict": "Labelled solutions left out, as they have a flagged step and no verdict",
}


def on_best_of_n(report: Mapping[str, Any]) -> list[str]:
    return _sentences(_ON_POOL, report.get("pool", {}))


def on_labels(report: Mapping[str, Any]) -> list[str]:
    return _sentences(_ON_LABELS, report.get("labels_left_out", {}))


def _sentences(wording: Mapping[str, str], counts: Mapping[str, int]) -> list[str]:
    # A report that an earlier release stored lacks some of the counts.
    return [f"{text}: {counts[key]:,}." for key, text in wording.items() if counts.get(key)]
