"""`capacity` as text. Nothing depends on colour, and long lists are cut short."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from extender.cli.capacity_report import CapacityReport, ClassRow, PoolRow, UnusedRow, VolumeRow
from extender.cli.terminal import Terminal, printable
from extender.cluster.capacity.summary import SizeSource

_SHOWN = 5
_BAR_WIDTH = 20
_UNITS = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_WHY_ESTIMATE = {
    SizeSource.REPORT: "The report may have counted the newest claims, so more may be free.",
    SizeSource.REPORT_NOT_ADDITIVE: (
        "Free is as reported. Volumes do not take what they request, so the rest is nominal."
    ),
    SizeSource.EPHEMERAL_STORAGE: (
        "With no budget, the size is the node's ephemeral storage, and nothing enforces it."
    ),
}


def render(report: CapacityReport, show_all: bool) -> None:
    terminal, console = Terminal(), Console(soft_wrap=True)
    shown = None if show_all else _SHOWN
    if not report.classes:
        terminal.say("No storage classes and no free volumes were found.")
    for number, row in enumerate(report.classes):
        if number:
            terminal.blank()
        provisioner = f" ({row.provisioner})" if row.provisioner else ""
        terminal.say(f"{row.name or 'No class'}{provisioner}", "bold")
        if pools := [pool for pool in report.pools if row.name in pool.classes]:
            _render_pools(terminal, console, row, pools, shown)
        if row.note:
            terminal.say(row.note, indent=2)
        volumes = [volume for volume in report.free_volumes if volume.class_name == row.name]
        if volumes or not (pools or row.note):
            _render_volumes(terminal, console, volumes, shown)
        unused = [volume for volume in report.unused_volumes if volume.class_name == row.name]
        _render_unused(terminal, console, unused, shown)
    if report.pools:
        terminal.blank()
        terminal.say("# used   + in flight   . free   ~ estimate", "dim")
    for warning in report.warnings:
        terminal.say(warning, "yellow")


def _render_pools(
    terminal: Terminal, console: Console, row: ClassRow, pools: Sequence[PoolRow], shown: int | None
) -> None:
    if row.largest_volume_bytes_at_best:
        usable = (pool for pool in pools if pool.state == "open")
        best = max(usable, key=lambda pool: pool.largest_volume_bytes_at_best)
        largest = _range(row.largest_volume_bytes, row.largest_volume_bytes_at_best)
        terminal.say(f"Largest volume that fits: {largest}, on {_place(best)}", indent=2)
    else:
        terminal.say("No new volume fits.", "red", indent=2)
    if others := sorted({name for pool in pools for name in pool.classes} - {row.name}):
        terminal.say(f"Shares its disks with: {', '.join(others)}", indent=2)

    header = _columns("SIZE", "USED", "IN FLIGHT", "FREE", "LARGEST")
    console.print(Text(f"  {'':{_BAR_WIDTH + 2}}{header}  NODES", "dim"))
    if len(pools) > 1:
        console.print(_line(row, f"all {len(pools):,} pools"))
    for pool in pools[:shown]:
        console.print(_line(pool, _place(pool)))
    if hidden := len(pools) - len(pools[:shown]):
        terminal.say(f"and {hidden:,} less full; see --node or -o json", "dim", indent=2)
    for source in sorted({pool.size_source for pool in pools if pool.is_estimate}):
        terminal.say(_WHY_ESTIMATE[source], indent=2, bullet="~ ")


def _render_volumes(
    terminal: Terminal, console: Console, volumes: Sequence[VolumeRow], shown: int | None
) -> None:
    if not volumes:
        terminal.say("No free volumes.", indent=2)
        return
    total = _size(sum(volume.size_bytes for volume in volumes))
    terminal.say(f"{len(volumes):,} free volume{'s' * (len(volumes) > 1)}, {total}:", indent=2)
    for volume in volumes[:shown]:
        line = f"{_size(volume.size_bytes):>9}  {volume.name} on {_where(volume.nodes)}"
        console.print(Text(printable(line)))
    if hidden := len(volumes) - len(volumes[:shown]):
        terminal.say(f"and {hidden:,} no larger; see --node or -o json", "dim", indent=2)


def _render_unused(
    terminal: Terminal, console: Console, volumes: Sequence[UnusedRow], shown: int | None
) -> None:
    for state, title in (("idle", "Claims that no pod uses"), ("released", "Released volumes")):
        if rows := [volume for volume in volumes if volume.state == state]:
            terminal.say(f"{title} take {_size(sum(row.size_bytes for row in rows))}:", indent=2)
        for row in rows[:shown]:
            name = row.claim if state == "idle" else f"{row.name}, once {row.claim},"
            line = f"{_size(row.size_bytes):>9}  {name} on {_where(row.nodes)}"
            console.print(Text(printable(line)))
        if hidden := len(rows) - len(rows[:shown]):
            terminal.say(f"and {hidden:,} no larger; see --node or -o json", "dim", indent=2)


def _place(pool: PoolRow) -> str:
    name = _where(pool.nodes) if len(pool.nodes) > 1 else pool.name
    return name if pool.state == "open" else f"{name} ({pool.state})"


def _range(low: int, high: int) -> str:
    return _size(low) if _size(low) == _size(high) else f"{_size(low)} to {_size(high)}"


def _line(row: PoolRow | ClassRow, where: str) -> Text:
    """The name comes last, so that it is never cut and the columns stay aligned."""
    used, in_flight, free = row.used_bytes, row.in_flight_bytes, row.free_bytes
    mark = "~" if row.is_estimate else ""
    sizes = map(_size, (used, in_flight, free, row.largest_volume_bytes))
    figures = _columns(mark + _size(row.size_bytes), *sizes)
    if row.free_bytes_at_best > free:
        where += f", up to {_size(row.free_bytes_at_best)} free"
    return Text.assemble("  [", *_bar(used, in_flight, free), f"]{figures}  {printable(where)}")


def _bar(*parts: int) -> list[tuple[str, str]]:
    """Any part above zero gets a cell, so that a nearly full pool does not look full."""
    total = sum(parts)
    cells = [max(1, _BAR_WIDTH * part // total) if part else 0 for part in parts]
    cells[cells.index(max(cells))] += _BAR_WIDTH - sum(cells)
    looks = zip("#+.", ("blue", "yellow", "green"), cells, strict=True)
    return [(symbol * count, colour) for symbol, colour, count in looks]


def _columns(size: str, used: str, in_flight: str, free: str, largest: str) -> str:
    return f"{size:>8}{used:>8}{in_flight:>10}{free:>8}{largest:>8}"


def _size(size: int) -> str:
    """Rounded down, so that a claim of the size that is shown does fit."""
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    whole, tenths = divmod(10 * size // 1024**power, 10)
    return f"{whole}{f'.{tenths}' if tenths and whole < 100 else ''}{_UNITS[power]}"


def _where(nodes: Sequence[str] | None) -> str:
    if nodes is None:
        return "any node"
    if not nodes:
        return "no node that exists"
    return nodes[0] if len(nodes) == 1 else f"{nodes[0]} and {len(nodes) - 1:,} more"
