"""`stepmark import` against the release's, by the clock and in turns: `python -m benchmarks.importing`."""

import json
import shutil
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import DATA, argument_parser, release
from benchmarks.commands import measured
from benchmarks.labeling import tasks


def ratings(count: int) -> list[dict[str, Any]]:
    """PRM800K's ratings of 500 solutions. Further rounds of them get numbered problems."""
    rows = list(map(json.loads, (DATA / "prm800k/phase2_ratings.jsonl").read_text().splitlines()))
    numbered = (
        row | {"problem": f"{row['problem']} ({number})"} if number >= len(rows) else row
        for number, row in enumerate(cycle(rows))
    )
    return list(islice(numbered, count))


def main() -> None:
    tiny = argument_parser(__doc__).parse_args().tiny
    files = {"PRM800K's ratings": ratings(4 if tiny else 500)}
    if not tiny:
        files |= {"The same, four times": ratings(2000), "GSM8K tasks": tasks(40_000)}
    with release.trees() as trees, TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "rows.jsonl")
        for side, tree in trees.items():
            with release.running(tree):
                measured(folder / side, "adduser", "admin", "--role", "admin")
        for title, rows in files.items():
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
            seconds = []
            for side, tree in trees.items():
                with release.running(tree), TemporaryDirectory() as home:
                    shutil.copytree(folder / side, home, dirs_exist_ok=True)
                    seconds.append(measured(Path(home), "import", path)[0])
            old, new = seconds
            print(f"{title}, {len(rows):,} rows: {new:.1f} s, against {old:.1f}: {new / old:.2f}", flush=True)


if __name__ == "__main__":
    main()
