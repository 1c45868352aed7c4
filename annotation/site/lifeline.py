"""Keeps a child process from outliving its parent, even one that is killed outright."""

import os
import threading


def exit_with_parent() -> None:
    """The parent holds our standard input open, and the system closes it when the parent ends."""

    def wait() -> None:
        while os.read(0, 1024):
            pass
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
