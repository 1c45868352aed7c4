"""The browser's filters. Their cleaned data is what `domain.corpus.browsing` takes."""

import re
from typing import Any

from django import forms
from django.http import QueryDict

from annotation.domain.corpus import browsing
from annotation.models import Annotation, Project
from annotation.models.fields import choices
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import FinishReason, Grade, Split
from rewardmodel.labels.tags import MAX_TAG_LENGTH

ANY = [("", "Any")]
MAX_IDS = 10_000


class IdsField(forms.CharField):
    def clean(self, value: Any) -> list[str]:
        ids = [id_ for id_ in re.split(r"[\s,;]+", super().clean(value)) if id_]
        if len(ids) > MAX_IDS:
            raise forms.ValidationError(f"Give at most {MAX_IDS:,} ids at a time.")
        return ids


class Filter(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=200, widget=forms.SearchInput)
    split = forms.ChoiceField(choices=ANY + choices(Split), required=False)

    def __init__(self, project: Project, data: QueryDict) -> None:
        super().__init__(data, auto_id="filter_%s")

    def filters(self) -> dict[str, Any]:
        # Dropping a bad filter would quietly widen what a batch or a move takes in.
        for name, errors in self.errors.items():
            raise Refusal(f"The filter “{self[name].label}” is not valid. {errors[0]}")
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "", [])}


class ProblemFilter(Filter):
    ids = IdsField(label="Problem numbers", required=False)


class TagFilter(Filter):
    tag = forms.CharField(required=False, max_length=MAX_TAG_LENGTH, widget=forms.Select)

    def __init__(self, project: Project, data: QueryDict) -> None:
        super().__init__(project, data)
        # Labels keep a tag that has left the project's list, and the dashboard links to it.
        tags = dict.fromkeys(filter(None, [*project.tags, data.get("tag")]))
        self.fields["tag"].widget.choices = [*ANY, *((tag, tag) for tag in tags)]
        if not tags:
            del self.fields["tag"]


class SolutionFilter(TagFilter):
    grade = forms.ChoiceField(choices=ANY + choices(Grade), required=False)
    order = forms.ChoiceField(
        label="Sort by",
        choices=[("", "Number"), *((name, order.label) for name, order in browsing.ORDERS.items())],
        required=False,
    )
    min_score = forms.FloatField(label="Score at least", required=False)
    max_score = forms.FloatField(label="Score at most", required=False)
    min_doubt = forms.FloatField(label="Doubt at least", required=False, min_value=0)
    labelled = forms.ChoiceField(choices=[*ANY, ("yes", "Yes"), ("no", "No")], required=False)
    generation = forms.IntegerField(label="Batch", required=False, min_value=1, max_value=10**9)
    generator = forms.CharField(required=False, max_length=200)
    ids = IdsField(label="Solution numbers", required=False)
    own_ids = IdsField(label="Your own ids", required=False)
    problem = forms.IntegerField(label="Problem number", required=False, min_value=1, max_value=10**18)
    judge = forms.ChoiceField(required=False)
    verdict = forms.ChoiceField(
        label="Judge's verdict", choices=[*ANY, *browsing.VERDICTS.items()], required=False
    )
    agreement = forms.ChoiceField(choices=[*ANY, *browsing.AGREEMENTS.items()], required=False)
    accepted = forms.ChoiceField(choices=[*ANY, ("yes", "Yes"), ("no", "No")], required=False)

    def __init__(self, project: Project, data: QueryDict) -> None:
        super().__init__(project, data)
        names = list(project.judges.order_by("name").values_list("name", "name"))
        self.fields["judge"].choices = [("", "The panel"), *names]  # type: ignore[attr-defined]
        for name in () if names else ("judge", "verdict", "agreement", "accepted"):
            if not data.get(name):
                del self.fields[name]


class LabelFilter(TagFilter):
    labeler = forms.TypedChoiceField(coerce=int, required=False)
    finish_reason = forms.ChoiceField(label="Ended as", choices=ANY + choices(FinishReason), required=False)
    kind = forms.ChoiceField(choices=ANY + Annotation.Kind.choices, required=False)
    source = forms.ChoiceField(choices=ANY + Annotation.Source.choices, required=False)
    generation = forms.IntegerField(label="Batch", required=False, min_value=-1, max_value=10**9)

    def __init__(self, project: Project, data: QueryDict) -> None:
        super().__init__(project, data)
        members = project.members.order_by("user__username").values_list("pk", "user__username")
        self.fields["labeler"].choices = [*ANY, *members]  # type: ignore[attr-defined]
