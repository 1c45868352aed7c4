"""Forms for sampling, for the loop and for machines' labels."""

from typing import Any

from django import forms
from django.conf import settings
from django.utils.text import capfirst

from annotation.domain.core import generators
from annotation.domain.generation import autolabeling, sampling
from annotation.domain.learning import registry
from annotation.forms.described import DescribedForm
from annotation.models import Project
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.labelers.rollouts import ROLLOUTS


def server_field(project: Project) -> forms.ChoiceField:
    own = [name for name in project.operators_generators if "://" in name]
    urls = dict.fromkeys([*generators.servers(), *own])
    return forms.ChoiceField(
        label="Server",
        choices=[("", "None: a worker runs the model"), *((url, url) for url in urls)],
        required=False,
        help_text="To add one, start Stepmark with STEPMARK_SERVERS=URL. "
        "If it wants a key, write URL=MY_KEY there, and put the key in the variable MY_KEY.",
    )


class SampleForm(DescribedForm):
    DESCRIBED = sampling.SamplingSettings
    MAIN = (
        "generator_model",
        "generator_url",
        "n",
        "max_tokens",
        "sample_budget",
        "token_budget",
        "instruction",
    )

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["generator_url"] = server_field(project)


class AutolabelForm(forms.Form):
    method = forms.ChoiceField(
        choices=[
            (
                AutolabelMethod.ARITHMETIC,
                "Arithmetic: check the sums. It finds errors, and vouches for nothing.",
            ),
            (AutolabelMethod.TEACHER, "Teacher: another PRM rates the steps."),
            (
                AutolabelMethod.ROLLOUTS,
                "Rollouts: a step is wrong when no completion from it reaches the answer.",
            ),
            (
                AutolabelMethod.JUDGE,
                "Judge: a chat model names the first wrong step. It is listed under Judges.",
            ),
            *(
                [(AutolabelMethod.CODE, "Code: run the Python in the steps, in the sandbox.")]
                if settings.SANDBOX
                else []
            ),
        ],
        widget=forms.RadioSelect,
        initial=AutolabelMethod.ARITHMETIC,
    )
    teacher = forms.ChoiceField(required=False)
    generator_model = forms.CharField(
        label="Generator", max_length=200, required=False, help_text="For rollouts and the judge."
    )
    generator_url = forms.ChoiceField()
    rollouts = forms.IntegerField(
        label="Rollouts from each prefix",
        initial=ROLLOUTS,
        min_value=1,
        max_value=autolabeling.MAX_ROLLOUTS,
        required=False,
    )
    limit = forms.IntegerField(
        label="At most this many solutions", min_value=1, max_value=10**9, required=False
    )
    labelled_only = forms.BooleanField(
        label="Only what people have labelled, to test the method", required=False
    )

    def __init__(self, project: Project, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=project.generator | (initial.get("generator") or {}) | initial)
        self.project = project
        self.fields["generator_url"] = server_field(project)
        teachers = [(m.pk, capfirst(str(m))) for m in registry.teachers(project)]
        self.fields["teacher"].choices = [("", "The promoted model"), *teachers]  # type: ignore[attr-defined]

    def chosen(self) -> autolabeling.AutolabelSettings:
        given = self.cleaned_data
        named = {"generator_model": given["generator_model"], "generator_url": given["generator_url"] or None}
        sampler = dict(self.project.generator)
        if given["method"] == AutolabelMethod.JUDGE:
            sampler = {
                name: value for name, value in sampler.items() if name not in ("instruction", "examples")
            }
        return autolabeling.AutolabelSettings(
            method=given["method"],
            teacher=given["teacher"] or None,
            generator=GeneratorSettings(**sampler | named) if given["generator_model"] else None,
            rollouts=given["rollouts"] or ROLLOUTS,
            limit=given["limit"],
            labelled_only=given["labelled_only"],
        )
