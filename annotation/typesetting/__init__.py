"""Turns a solution's text into HTML that is safe to show."""

from annotation.typesetting.prose import typeset, typeset_document

__all__ = ["typeset", "typeset_document"]
