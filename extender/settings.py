"""The settings, with the defaults that apply without a file."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Settings:
    scheduler_names: tuple[str, ...] = ("volume-scheduler",)
    serve_bind: bool = True
    scoring: Literal["spread", "pack"] = "spread"
    bind_timeout: float = 600
    max_waiting_binds: int = 2000
    charge_expiry: float = 120
    preemption_hold: float = 30
    hold_seconds: float = 60
    watch_timeout: int = 20
    stale_after: float = 30
    log_level: str = "info"
