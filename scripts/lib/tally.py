"""Print the totals of a folder in which NAME.xml is a JUnit report and NAME.failed marks a failed step."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def verdict(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None else "passed"


def main() -> int:
    folder = Path(sys.argv[1])
    steps = {
        report.stem: Counter(map(verdict, ElementTree.parse(report).iter("testcase")))
        for report in folder.glob("*.xml")
    }
    for mark in folder.glob("*.failed"):
        print(f"The step {mark.stem} failed.")
        counts = steps.setdefault(mark.stem, Counter())
        counts["failed"] = max(counts["failed"], 1)
    total: Counter[str] = sum(steps.values(), Counter())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
