"""File formats, one module each. `rows` reads the containers; `reading` turns a file into entries."""
