"""tables RESULTS.json NAME... prints those benchmarks' results as one Markdown table."""

import sys
from pathlib import Path

from bench.harness.records import Record, load


def rounded(milliseconds: float) -> str:
    return f"{milliseconds:.3g}" if milliseconds < 999 else f"{milliseconds:.0f}"


def cells(record: Record) -> list[str]:
    """Beside the fastest peer. Our other strategies are none, and reading is one only as a last resort."""
    peers = {name: time for name, time in record.peers_ms.items() if not name.startswith("forced")}
    name = min(peers, key=lambda name: (name == "read", peers[name]))
    ratio = f"{record.ours_ms / peers[name]:.2g}"
    return [record.case, record.keys, rounded(record.ours_ms), f"{name} {rounded(peers[name])}", ratio]


def main() -> None:
    _, records = load(Path(sys.argv[1]))
    lines = [["Job", "Keys", "samebits, ms", "Peer, ms", "Ratio"], ["---"] * 5]
    lines += [cells(record) for name in sys.argv[2:] for record in records if record.benchmark == name]
    for line in lines:
        print("|", " | ".join(line), "|")


if __name__ == "__main__":
    main()
