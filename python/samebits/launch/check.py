"""`samebits check`: finds lost updates, and atomics whose outcome depends on order."""

from collections.abc import Sequence

from samebits.launch import kernels, process
from samebits.launch.run import scratch_folder
from samebits.launch.summary import FAILED, FOUND, Summary


def check(command: Sequence[str]) -> Summary:
    if (cause := kernels.why_unseen()) is not None:
        return Summary([], [f"nothing was checked, since {cause}"], FAILED)
    with scratch_folder() as folder:
        status = process.run(command, kernels.environment(folder, "check"))
        findings, checked_launches = kernels.counted(folder)
    if status != 0:
        return Summary(findings, [f"{process.failure(command, status)}, so the check is incomplete"], FAILED)
    if any(finding.result != "not examined" for finding in findings):
        return Summary(findings, [], FOUND)
    if checked_launches == 0:
        cause = "none of its kernels could be examined" if findings else "it ran no kernel on a GPU"
        return Summary(findings, [f"nothing was checked in {command[0]}, since {cause}"], FAILED)
    launches = "1 launch" if checked_launches == 1 else f"{checked_launches:,} launches"
    return Summary(
        findings, [f"No lost update, and no atomic that depends on order, was seen in {launches}."], 0
    )
