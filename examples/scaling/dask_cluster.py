"""An exact scatter-add on a Dask cluster. Any number of workers or chunks prints the same totals."""

import dask.array as da
import numpy as np
from dask.distributed import Client

import samebits.dask


def main() -> None:
    # Each of two bins takes 1e100, 1 and -1e100, a thousand times over.
    values = da.from_array(np.tile([1e100, 1, -1e100], 2000), chunks=700)
    index = da.arange(6000, chunks=700) % 2
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        print(samebits.dask.scatter(values, index, 2).compute())


if __name__ == "__main__":
    main()
