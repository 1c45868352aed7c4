"""What in today's surface would break a program that was written against a release."""

import re

LIMIT = re.compile(r"(?P<kind>(?:length )?at (?:least|most)|over|under) (?P<number>\S+)")
# Facts that ask something of the caller. To drop one is harmless, and to add one is not.
DEMANDS = {"required", "may be null"}


def parent(subject):
    return re.sub(r"[ .][^ .]+$", "", subject)


def tightened(limit, facts):
    """Whether `facts` hold a stricter limit of the same kind."""
    sign = 1 if limit["kind"].endswith(("least", "over")) else -1
    same_kind = (other for other in map(LIMIT.fullmatch, facts) if other and other["kind"] == limit["kind"])
    return any(sign * float(other["number"]) > sign * float(limit["number"]) for other in same_kind)


def breaks(released, today):
    found = []
    for subject, facts in released.items():
        if subject not in today:
            if parent(subject) in today or parent(subject) not in released:
                found.append(f"{subject}: is gone")
            continue
        for fact in facts - today[subject] - DEMANDS:
            limit = LIMIT.fullmatch(fact)
            if not limit or tightened(limit, today[subject]):
                found.append(f"{subject}: no longer `{fact}`")
        found += [f"{subject}: now `{fact}`" for fact in (today[subject] - facts) & DEMANDS]
    for subject in today.keys() - released.keys():
        if "required" in today[subject] and parent(subject) in released:
            found.append(f"{subject}: is new and required")
    return sorted(found)
