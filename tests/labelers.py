"""Labelers who keep submitting through the API, and send again whatever was not acknowledged."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle

import httpx2

from tests.waiting import eventually

ANSWERS = ([-1], [1, -1], [1, 0, -1], [1, 1, 1])
MOST_REQUESTS = 20_000


@contextmanager
def at_work(clients):
    """Gives the acknowledged ratings by lease. Some are from before the block, and some from after it."""
    acknowledged, over = {}, threading.Event()

    def work(client):
        answers, lease, tries = cycle(ANSWERS), None, 100
        with client:
            for _ in range(MOST_REQUESTS):
                if over.wait(0.2) and not lease:
                    return
                with suppress(httpx2.TransportError):
                    if not lease:
                        response = client.post("next/")
                        if response.status_code == 200:
                            lease, ratings = response.json()["lease"], next(answers)
                    else:
                        response = client.post(f"../../leases/{lease}/submit/", json={"ratings": ratings})
                        if response.is_success:
                            assert response.json() == {"counted": True}
                            assert lease not in acknowledged
                            acknowledged[lease], lease = ratings, None
                    assert response.status_code in (200, 201, 502, 503), response.text
                if over.is_set() and lease and (tries := tries - 1) == 0:
                    raise AssertionError("the last label was never acknowledged")

    def some_more():
        so_far = len(acknowledged)
        eventually(lambda: len(acknowledged) > so_far + len(clients) or any(one.done() for one in working))

    with ThreadPoolExecutor(len(clients)) as threads:
        working = [threads.submit(work, client) for client in clients]
        try:
            some_more()
            yield acknowledged
            some_more()
        finally:
            over.set()
        for one in working:
            one.result()
