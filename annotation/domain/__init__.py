"""The site's rules. Pages, the API, commands and tasks only call what is here."""
