"""An exact scatter-add on a Dask cluster. Any number of workers or chunks prints the same totals."""

from typing import Any

import dask.array as da
import numpy as np
from dask import delayed
from dask.distributed import Client

import samebits


def accumulate(values: Any, index: Any, size: int) -> samebits.Accumulator:
    part = samebits.Accumulator(size, dtype=values.dtype)
    part.add(values, index)
    return part


def scatter_add(client: Client, values: da.Array, index: da.Array, size: int) -> Any:
    chunks = zip(values.to_delayed(), index.to_delayed(), strict=True)
    parts = client.compute([delayed(accumulate)(*chunk, size) for chunk in chunks])
    layout = np.max(client.gather(client.map(samebits.Accumulator.layout, parts)), axis=0)

    # The states are plain int64 arrays, which Dask may add in any order on any worker.
    totals = samebits.Accumulator(size, dtype=values.dtype)
    states = client.map(samebits.Accumulator.state, parts, layout=layout)
    shape = totals.state(layout).shape
    stacked = da.stack([da.from_delayed(state, shape, np.int64) for state in states])
    totals.set_state(client.compute(stacked.sum(axis=0)).result(), layout)
    return totals.result()


def main() -> None:
    # Each of two bins takes 1e100, 1 and -1e100, a thousand times over.
    values = da.from_array(np.tile([1e100, 1, -1e100], 2000), chunks=700)
    index = da.arange(6000, chunks=700) % 2
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        print(scatter_add(client, values, index, 2))


if __name__ == "__main__":
    main()
