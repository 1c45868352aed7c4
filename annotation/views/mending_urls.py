"""Routes, within a project, for mending imports, answers, splits and batches."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
