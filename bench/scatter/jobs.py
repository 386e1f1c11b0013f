"""The scatters that real programs have, for every benchmark of them."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Job:
    """Rows of `width` values go into `bins` rows, by an int64 index.

    Mild keys are floor(u^2 x bins) for uniform u, and skewed ones follow Zipf's law; both are then scattered
    over the bins. Sorted keys are uniform ones in order, and distinct keys never repeat.
    """

    name: str
    rows: int
    width: int
    bins: int
    keys: str
    dtype: str = "float32"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.width) if self.width > 1 else (self.rows,)

    def as_option(self) -> str:
        return "--job=" + ":".join(map(str, astuple(self)))


JOBS = (
    Job("citation graph", 13_264, 64, 2_708, "mild"),
    Job("molecules", 35_000, 128, 2_300, "sorted"),
    Job("messages", 80_000, 2_048, 2_000, "uniform"),
    Job("messages, float64", 80_000, 1_152, 2_000, "sorted", "float64"),
    Job("sampled graph", 400_000, 256, 40_000, "sorted"),
    Job("large graph", 2_484_941, 128, 169_343, "mild"),
    Job("attention heads", 2_484_941, 8, 169_343, "mild"),
    Job("degrees", 2_484_941, 1, 169_343, "mild"),
    Job("forces", 4_000_000, 3, 100_000, "uniform"),
    Job("forces, float64", 4_000_000, 3, 100_000, "sorted", "float64"),
    Job("pooling", 200_000, 300, 1_024, "sorted"),
    Job("experts, bfloat16", 131_072, 2_048, 16_384, "uniform", "bfloat16"),
    Job("one expert, bfloat16", 2_048, 4_096, 16_384, "distinct", "bfloat16"),
    Job("embedding", 16_384, 768, 50_257, "skewed"),
    Job("embedding, bfloat16", 8_192, 4_096, 128_256, "skewed", "bfloat16"),
    Job("pillars", 120_000, 64, 30_000, "mild"),
    Job("splats", 8_000_000, 4, 2_073_600, "uniform"),
    Job("assembly, float64", 16_000_000, 1, 3_000_000, "sorted", "float64"),
    *(Job(f"10^{power} scalars", 10**power, 1, 10**power // 16, "uniform") for power in range(4, 8)),
)
