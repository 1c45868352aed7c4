"""How many of a project's solutions are longer than its models read."""

from annotation.domain.learning import registry
from annotation.models import Project, Solution
from rewardmodel.text.token_limits import DEFAULT_MAX_TOKENS, Overlong

# A page reads this many solutions, spread evenly over the project's.
SAMPLED = 300


def limit(project: Project) -> int:
    """The token limit of the project's latest model, or else the default."""
    latest = registry.trained(project).last()
    return (latest and latest.training_settings.get("max_tokens")) or DEFAULT_MAX_TOKENS


def inherited(project: Project) -> dict[str, int]:
    """The setting with which the Retrain page keeps a limit that was raised for the latest model."""
    return {"max_tokens": tokens} if (tokens := limit(project)) > DEFAULT_MAX_TOKENS else {}


def among_solutions(project: Project, max_tokens: int | None = None) -> Overlong:
    found = Overlong(max_tokens or DEFAULT_MAX_TOKENS)
    ids = list(Solution.objects.of(project).order_by("pk").values_list("pk", flat=True))
    size = min(len(ids), SAMPLED)
    sample = [ids[index * len(ids) // size] for index in range(size)]
    for solution in Solution.objects.filter(pk__in=sample).select_related("problem"):
        found.add(*solution.model_input)
    scale = len(ids) / (size or 1)
    found.count, found.past_common_context = (
        round(found.count * scale),
        round(found.past_common_context * scale),
    )
    return found
