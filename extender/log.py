"""Structured logs: one JSON object a line, so that text from outside cannot forge one."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

_logger = logging.getLogger("extender")
_logger.addHandler(logging.NullHandler())
_encode = json.JSONEncoder(default=str).encode


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "msg": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return _encode(line)


def _log(level: int, message: str, fields: dict[str, object]) -> None:
    """Unlike `Logger.log`, this does not search the stack for a caller that no line shows."""
    if _logger.isEnabledFor(level):
        record = logging.LogRecord(_logger.name, level, "", 0, message, None, None)
        record.fields = fields
        _logger.handle(record)


def debug(message: str, **fields: object) -> None:
    _log(logging.DEBUG, message, fields)


def info(message: str, **fields: object) -> None:
    _log(logging.INFO, message, fields)


def warning(message: str, **fields: object) -> None:
    _log(logging.WARNING, message, fields)


def exception(message: str, **fields: object) -> None:
    _logger.exception(message, extra={"fields": fields})


@contextmanager
def skip_on_error(task: str, name: str) -> Iterator[None]:
    """Wrap a task's work on one object, so that a bug which it triggers does not end the task."""
    try:
        yield
    except Exception:
        exception("skipped an object", task=task, name=name)
