"""Print the totals of a folder in which NAME.xml is a JUnit report and NAME.failed marks a failed step.

Reports whose names start with "emulated" are from the emulated GPU. A test that passed there counts once as
emulated, on however many cards it ran, and no longer as skipped.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree


def verdict(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None else "passed"


def verdicts(report: Path) -> Iterator[tuple[str, str]]:
    """Each test is named as CTest names it. A batch is left out: its tests have a report of their own."""
    for case in ElementTree.parse(report).iter("testcase"):
        suite, name = case.attrib["classname"], case.attrib["name"]
        if not name.startswith("batch."):
            yield name.removeprefix("atomics.") if suite == name else f"{suite}.{name}", verdict(case)


def main() -> int:
    folder = Path(sys.argv[1])
    real: list[tuple[str, str]] = []
    emulated: list[tuple[str, str]] = []
    for report in folder.glob("*.xml"):
        (emulated if report.name.startswith("emulated") else real).extend(verdicts(report))
    stood_in = {name for name, outcome in emulated if outcome == "passed"}
    total = Counter(outcome for name, outcome in real if outcome != "skipped" or name not in stood_in)
    failed_steps = sorted(mark.stem for mark in folder.glob("*.failed"))
    for step in failed_steps:
        print(f"The step {step} failed.")
    failed = max(total["failed"] + sum(outcome == "failed" for _, outcome in emulated), len(failed_steps))
    print(f"{len(stood_in)} emulated, apart from these:")
    print(f"{total['passed']} passed, {failed} failed, {total['skipped']} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
