import logging
import os
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from annotation.domain.learning import warm_models
from annotation.models import ModelVersion
from annotation.site.lifeline import exit_with_parent
from rewardmodel.core.errors import Refusal

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Internal: keep a model loaded for the Try page."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("model", type=int)

    def handle(self, *args: Any, **options: Any) -> None:
        exit_with_parent()
        # Below labelers, and above the jobs that nobody is watching.
        os.nice(2)
        try:
            if model := ModelVersion.objects.filter(pk=options["model"]).first():
                warm_models.keep_warm(model)
        except (Refusal, OSError) as error:
            logger.warning("Model %s cannot be kept warm: %s", options["model"], error)
