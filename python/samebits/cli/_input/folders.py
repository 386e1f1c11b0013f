"""A folder of Parquet files, in which a folder named like area=north gives its files a column."""

import os
import re
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs

from samebits.cli._arrow import from_numpy, from_texts, nulled
from samebits.cli._errors import UserError

# Their folders also hold files that have been replaced or deleted.
_LOGS_OF_TABLES = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_PLAIN_INT64 = re.compile(r"0|-?[1-9][0-9]{0,17}")

Partition = dict[str, pa.Scalar]


def files_in(folder: str) -> dict[str, Partition]:
    """Each file's path, and the values that its folders give."""
    for log, maker in _LOGS_OF_TABLES.items():
        if os.path.isdir(os.path.join(folder, log)):
            raise UserError(
                f"{folder} is a {maker} table, whose files include old rows; export it as Parquet"
            )
    root = os.path.realpath(folder)
    try:
        # Only the listing is used. A data set would cast every file to the types of its first.
        listing = pyarrow.dataset.dataset(root, pa.schema([]), "parquet", pyarrow.fs.LocalFileSystem())
        paths = sorted(os.path.relpath(path, root) for path in listing.files)
        texts = [_partition_texts(path) for path in paths]
    except (OSError, UnicodeError, pa.ArrowException) as error:
        raise UserError(f"{folder}: cannot be read as a data set ({error})") from error
    if not paths:
        raise UserError(f"{folder} holds no files, or only those whose names start with . or _")
    names = dict.fromkeys(name for own in texts for name in own)
    columns = {name: _typed([own.get(name) or "" for own in texts]) for name in names}
    return {
        os.path.join(folder, path): {name: values[at] for name, values in columns.items()}
        for at, path in enumerate(paths)
    }


def _partition_texts(path: str) -> dict[str, str | None]:
    names = dict.fromkeys(unquote(part.split("=")[0]) for part in path.split("/")[:-1] if "=" in part)
    partitioning = pyarrow.dataset.HivePartitioning(pa.schema([(name, pa.string()) for name in names]))
    return dict(pyarrow.dataset.get_partition_keys(partitioning.parse(path)))


def _typed(texts: list[str]) -> pa.Array:
    """Integers if that loses nothing. pyarrow's own choice would make 007 and 7 one key."""
    values = from_texts(texts)
    values = nulled(values, from_numpy(np.array([not text for text in texts])))
    return values.cast(pa.int64()) if all(map(_PLAIN_INT64.fullmatch, filter(None, texts))) else values
