"""Keeps a child process from outliving its parent, even one that is killed outright."""

import os
import threading


def exit_with_parent() -> None:
    """Exit when standard input closes. The parent holds that pipe open, so it closes when the parent dies."""

    def wait() -> None:
        while os.read(0, 1024):
            pass
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
