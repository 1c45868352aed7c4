"""Forms for a judge, and for accepting the panel's verdicts."""

from typing import Any, ClassVar

from django import forms

from annotation.domain.corpus.verdicts import MAX_NAME
from annotation.domain.judging.accepting import Bound
from annotation.domain.judging.judges import Terms
from annotation.domain.labeling.batch_settings import MAX_SIZE
from annotation.forms.described import DescribedForm
from annotation.forms.generation import server_field
from annotation.models import Project
from rewardmodel.labelers.judge import JudgeSettings

# A critic reasons before it answers, which takes more room than a sampled solution.
PROPOSED_TOKENS = 4096


class RubricForm(DescribedForm):
    DESCRIBED = JudgeSettings
    MAIN: ClassVar[tuple[str, ...]] = ("generator_model", "generator_url", "votes", "instruction", "examples")

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["generator_url"] = server_field(project)
        self.fields["generator_model"].label = "Chat model"
        self.fields["max_tokens"].initial = PROPOSED_TOKENS
        self.fields["max_tokens"].help_text = "A reply that is cut off gives no verdict."
        del self.fields["prefill"]


class NewJudgeForm(RubricForm):
    MAIN = ("name", *RubricForm.MAIN)

    name = forms.CharField(max_length=MAX_NAME, required=False, help_text="Default: the model's.")


class TermsForm(DescribedForm):
    DESCRIBED = Terms
    MAIN = tuple(Terms.model_fields)


class BoundForm(forms.Form):
    error = forms.FloatField(label="Largest error, in per cent", min_value=0.01, max_value=99)
    confidence = forms.FloatField(label="Confidence, in per cent", min_value=50, max_value=99.99)

    def bound(self) -> Bound:
        error, confidence = (round(self.cleaned_data[name] / 100, 9) for name in ("error", "confidence"))
        return Bound(max_error=error, confidence=confidence)


class AuditForm(forms.Form):
    size = forms.IntegerField(label="Solutions to audit", min_value=1, max_value=MAX_SIZE)
