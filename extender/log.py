"""Structured logs: one JSON object a line, so that text from outside cannot forge one."""

import json
import logging
from datetime import UTC, datetime

_logger = logging.getLogger("extender")
_logger.addHandler(logging.NullHandler())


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
        return json.dumps(line, default=str)


def debug(message: str, **fields: object) -> None:
    _logger.debug(message, extra={"fields": fields})


def info(message: str, **fields: object) -> None:
    _logger.info(message, extra={"fields": fields})


def warning(message: str, **fields: object) -> None:
    _logger.warning(message, extra={"fields": fields})


def exception(message: str, **fields: object) -> None:
    _logger.exception(message, extra={"fields": fields})
