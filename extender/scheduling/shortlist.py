"""Judge only as many nodes as the stock scheduler would have scored."""

from collections.abc import Callable, Sequence

from extender.rules.model import Verdict


def nodes_to_find(cluster_size: int) -> int:
    """kube-scheduler's default for `percentageOfNodesToScore`."""
    percentage = max(5, 50 - cluster_size // 125)
    return max(100, cluster_size * percentage // 100)


class Shortlist:
    """Takes a run of passing nodes in request order, in which the scheduler interleaves zones."""

    def __init__(self) -> None:
        self._start = 0

    def find(
        self, names: list[str], wanted: int, judge: Callable[[Sequence[str]], Verdict]
    ) -> tuple[list[str], list[Verdict]]:
        """The nodes found, and the verdicts, which cover every node if none was found."""
        start = self._start % len(names) if len(names) > wanted else 0
        names = names[start:] + names[:start]
        found: list[str] = []
        verdicts: list[Verdict] = []
        seen, step = 0, wanted * 5 // 4
        while seen < len(names) and len(found) < wanted:
            batch = names[seen : seen + step]
            verdicts.append(verdict := judge(batch))
            found += filter(verdict.fits.__contains__, batch)
            seen, step = seen + step, step * 2 if found else len(names)
        if len(found) >= wanted:
            del found[wanted:]
            self._start = start + names.index(found[-1]) + 1  # the next pod starts after this run
        return found, verdicts
