"""Turns a solution's text into HTML that is safe to show."""

from annotation.typesetting.prose import typeset, typeset_document, typeset_opening

__all__ = ["typeset", "typeset_document", "typeset_opening"]
