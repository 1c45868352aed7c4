"""Parquet and Arrow. A row's number stands for its line."""

from collections.abc import Iterator
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.containers.rows import MAX_ROW, Row, Shown, check_unpacked, too_long
from rewardmodel.formats.containers.text import Source

_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
MAGIC = (_PARQUET, _ARROW_FILE, _ARROW_STREAM)
BATCH = 50


def rows(source: Source) -> Iterator[Row]:
    import pyarrow  # 100 MB that only this reader needs

    line, unpacked, start = 0, 0, source.start()
    try:
        with source.seekable() as file:
            for batch in _batches(file, start, source.size):
                unpacked += batch.nbytes
                check_unpacked(unpacked, source.size)
                # Widened to Python's float, a float32's 0.1 would be 0.10000000149011612.
                narrow = {
                    column.name: batch[index].cast(pyarrow.string()).to_pylist()
                    for index, column in enumerate(batch.schema)
                    if column.type == pyarrow.float32()
                }
                for index, value in enumerate(batch.to_pylist()):
                    line += 1
                    if batch.nbytes > MAX_ROW and batch.slice(index, 1).nbytes > MAX_ROW:
                        raise too_long(line)
                    shown = {
                        name: Shown(float(texts[index])) for name, texts in narrow.items() if texts[index]
                    }
                    yield Row(line, value, shown=shown)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        kind = "Parquet" if start.startswith(_PARQUET) else "Arrow"
        raise Refusal(f"The {kind} file is damaged: {error}") from None


def _batches(file: Any, start: bytes, size: int) -> Iterator[Any]:
    import pyarrow.ipc
    import pyarrow.parquet

    if start.startswith(_PARQUET):
        with pyarrow.parquet.ParquetFile(file, buffer_size=2**20) as table:
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_unpacked(sum(group.total_byte_size for group in groups), size)
            yield from table.iter_batches(batch_size=BATCH)
        return
    if start.startswith(_ARROW_FILE):
        table = pyarrow.ipc.open_file(file)
        batches = map(table.get_batch, range(table.num_record_batches))
    else:
        batches = pyarrow.ipc.open_stream(file)
    for batch in batches:
        batch.validate(full=True)
        yield from (batch.slice(first, BATCH) for first in range(0, len(batch), BATCH))
