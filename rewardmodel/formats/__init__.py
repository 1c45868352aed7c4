"""File formats, one module each. `containers` gives a file's rows, `reading` and `writing` the rest."""
