"""tables.py RESULTS.json ROW... prints those rows' results as one Markdown table."""

import sys
from pathlib import Path

from records import Record, load


def rounded(milliseconds: float) -> str:
    return f"{milliseconds:.3g}" if milliseconds < 999 else f"{milliseconds:.0f}"


def ours(record: Record) -> str:
    if record.share_of_limit is None:
        return rounded(record.ours_ms)
    cell = f"{rounded(record.ours_ms)} ({record.share_of_limit:.2f})"
    return f"**{cell}**" if record.misses else cell


def peers(records: list[Record]) -> str:
    """Each peer's least and greatest time over the key shapes. Our own other strategies are no peers."""
    texts = []
    for name in (name for name in records[0].peers_ms if not name.startswith("forced")):
        times = [record.peers_ms[name] for record in records if name in record.peers_ms]
        varies = max(times) > 1.1 * min(times)
        texts.append(f"{name} {rounded(min(times))}" + (f" to {rounded(max(times))}" if varies else ""))
    return ", ".join(texts)


def main() -> None:
    _, records = load(Path(sys.argv[1]))
    cases: dict[tuple[str, str], list[Record]] = {}
    for row in sys.argv[2:]:
        for record in records:
            if record.row == row:
                cases.setdefault((row, record.case), []).append(record)
    shapes = [record.keys or "Ours" for record in max(cases.values(), key=len)]
    lines = [["Row", "Case", *map(str.capitalize, shapes), "Peers"], ["---"] * (len(shapes) + 3)]
    for (row, case), found in cases.items():
        cells = {record.keys if record.keys in shapes else shapes[0]: ours(record) for record in found}
        lines.append([row, case, *(cells.get(shape, "") for shape in shapes), peers(found)])
    for line in lines:
        print("|", " | ".join(line), "|")


if __name__ == "__main__":
    main()
