"""Putting back the settings that an import changed: the project's kind, its tags and the last mapping."""

from typing import Any

from annotation.domain.corpus import import_journal as journal
from annotation.models import Annotation, Import, ImportJournal, Project, Solution


def changed_by(origin: Import) -> dict[str, Any]:
    written = journal.of(origin)
    return (written and written.settings) or {}


def restore(origin: Import) -> None:
    """Call it once the import is hidden. A setting that someone has changed since stays."""
    project, changes = Project.objects.get(pk=origin.project_id), dict(changed_by(origin))
    journals = ImportJournal.objects.filter(origin__project=project, origin__published=True).order_by(
        "origin"
    )
    conversations = Solution.objects.of(project).filter(messages__isnull=False)
    if "kind" in changes and conversations.exists():
        # The project stays one for agents for as long as it has conversations.
        theirs = {name: changes.pop(name) for name in (*journal.OF_ITS_KIND, "tags") if name in changes}
        for heir in journals.filter(origin__in=conversations.values("origin"))[:1]:
            settings = heir.settings or {}
            heir.settings = settings | {
                name: [before, settings.get(name, (None, after))[1]]
                for name, (before, after) in theirs.items()
            }
            heir.save(update_fields=["settings"])

    restored, later = {}, list(journals.filter(origin__gt=origin.pk))
    for name, (before, after) in changes.items():
        following = next((one for one in later if name in (one.settings or {})), None)
        if following and following.settings[name][0] == after:
            following.settings[name][0] = before
            following.save(update_fields=["settings"])
        elif getattr(project, name) == after:
            restored[name] = before
    if "tags" in restored:
        tagged = Annotation.objects.of(project).filter(tags__isnull=False).values_list("tags", flat=True)
        in_use = {tag for steps in tagged for step in steps or () for tag in step}
        restored["tags"] += [tag for tag in project.tags if tag in in_use and tag not in restored["tags"]]
    if restored:
        Project.objects.filter(pk=project.pk).update(**restored)
        origin.project.refresh_from_db()
