"""For `manage.py`. The `stepmark` command goes straight to the library, and never sets Django up."""

from argparse import ArgumentParser

from django.core.management.base import BaseCommand

from rewardmodel.serving import command


class Command(BaseCommand):
    help = command.HELP

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_arguments(parser)

    def run_from_argv(self, argv: list[str]) -> None:
        command.main(argv[2:])
