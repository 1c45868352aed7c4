"""Parquet. A row's number stands for its line."""

from collections.abc import Iterator

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.containers.rows import MAX_ROW, Row, check_unpacked, too_long
from rewardmodel.formats.containers.text import Source


def rows(source: Source) -> Iterator[Row]:
    import pyarrow.parquet  # 100 MB that only this reader needs

    line, unpacked, packed = 0, 0, source.path.stat().st_size
    try:
        with source.binary() as raw, pyarrow.parquet.ParquetFile(raw, buffer_size=2**20) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_unpacked(sum(group.total_byte_size for group in groups), packed)
            for batch in file.iter_batches(batch_size=50):
                unpacked += batch.nbytes
                check_unpacked(unpacked, packed)
                for index, value in enumerate(batch.to_pylist()):
                    line += 1
                    if batch.nbytes > MAX_ROW and batch.slice(index, 1).nbytes > MAX_ROW:
                        raise too_long(line)
                    yield Row(line, value)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise Refusal(f"The Parquet file is damaged: {error}") from None
