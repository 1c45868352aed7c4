"""Grades final answers against reference answers."""

from rewardmodel.grading.grader import Grader

__all__ = ["Grader"]
