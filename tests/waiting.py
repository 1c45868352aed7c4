import time


def eventually(check, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        start = time.monotonic()
        if result := check():
            return result
        assert time.monotonic() < deadline, "it never happened"
        # A check that starts a process must leave the cores to what it waits for.
        time.sleep(0.1 + 2 * (time.monotonic() - start))
