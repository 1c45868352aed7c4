from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import generators, projects
from annotation.domain.generation import autolabeling
from annotation.domain.judging import judges
from annotation.domain.runtime import job_runner
from annotation.management.base import ModelCommand, add_settings, given_settings
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.labelers.judge import JudgeSettings
from rewardmodel.labelers.rollouts import ROLLOUTS


class Command(ModelCommand):
    help = "Add labels made by a machine, kept apart from people's."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--with", dest="method", required=True, choices=list(map(str, AutolabelMethod)))
        add("--limit", type=int, metavar="N", help="label at most this many solutions")
        add("--labelled-only", action="store_true", help="only what people have labelled, to test the method")
        add(
            "--rollouts",
            type=int,
            default=ROLLOUTS,
            metavar="N",
            help=f"from each prefix; default {ROLLOUTS}",
        )
        add("--name", metavar="NAME", help="the judge's; default, its model's")
        add_settings(parser, JudgeSettings, without=GeneratorSettings.model_fields)
        add_settings(parser, judges.Terms)
        add_settings(parser, GeneratorSettings)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project, method = projects.find(options["project"]), AutolabelMethod(options["method"])
        generator, judge = None, None
        if method is AutolabelMethod.JUDGE:
            asked = autolabeling.judge_settings(
                project, options["name"], given_settings(options, JudgeSettings)
            )
            terms = judges.Terms(**given_settings(options, judges.Terms)).model_dump(exclude_unset=True)
            generators.trust(project, asked)
            saved = judges.save(project, options["name"] or "", asked, None).judge
            judges.set_terms(saved, **terms)
            judge = saved.name
        elif method is AutolabelMethod.ROLLOUTS:
            given = given_settings(options, GeneratorSettings)
            generator = GeneratorSettings(**generators.named(project, given))
            generators.trust(project, generator)
        teacher = self.model(project, options, progress).pk if method is AutolabelMethod.TEACHER else None
        scope = {name: options[name] for name in ("rollouts", "limit", "labelled_only")}
        settings = autolabeling.AutolabelSettings(
            method=method, teacher=teacher, generator=generator, judge=judge, **scope
        )
        return job_runner.run_inline(
            autolabeling.AUTOLABEL, project, autolabeling.checked(project, settings), progress
        )
