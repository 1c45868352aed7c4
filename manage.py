#!/usr/bin/env python
"""The same as the `stepmark` command."""

from annotation.site.cli import main

if __name__ == "__main__":
    main()
