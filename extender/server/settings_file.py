"""The settings file."""

from pathlib import Path
from typing import Any

import yaml
from marshmallow import Schema, ValidationError, fields
from marshmallow.validate import Length, OneOf, Range

from extender.settings import Settings


class SettingsError(Exception):
    """The file cannot be used. The message names the file and the key at fault."""


def _seconds(key: str, least: float) -> fields.Float:
    return fields.Float(data_key=key, validate=Range(least, 86400))


class _SettingsSchema(Schema):
    scheduler_names = fields.List(
        fields.String(validate=Length(1)), data_key="schedulerNames", validate=Length(1)
    )
    serve_bind = fields.Boolean(data_key="serveBind", truthy={True}, falsy={False})
    scoring = fields.String(validate=OneOf(["spread", "pack"]))
    bind_timeout = _seconds("bindTimeoutSeconds", 1)
    max_waiting_binds = fields.Integer(
        data_key="maxWaitingBinds", strict=True, validate=Range(1, 10000)
    )
    charge_expiry = _seconds("chargeExpirySeconds", 1)
    preemption_hold = _seconds("preemptionHoldSeconds", 0)
    hold_seconds = _seconds("holdSeconds", 0)
    watch_timeout = fields.Integer(
        data_key="watchTimeoutSeconds", strict=True, validate=Range(1, 3600)
    )
    stale_after = _seconds("staleAfterSeconds", 1)
    log_level = fields.String(
        data_key="logLevel", validate=OneOf(["debug", "info", "warning", "error"])
    )


def load_settings(path: Path) -> Settings:
    schema = _SettingsSchema()
    try:
        document = yaml.safe_load(path.read_bytes())
        values = schema.load({} if document is None else document)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise SettingsError(f"{path}: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        known = ", ".join(field.data_key or name for name, field in schema.fields.items())
        raise SettingsError(f"{path}: {name_faults(error)} The keys are {known}.") from error
    if "scheduler_names" in values:
        values["scheduler_names"] = tuple(values["scheduler_names"])
    return Settings(**values)


def name_faults(error: ValidationError) -> str:
    """marshmallow's tree of messages as one line of `key: message`."""

    def flatten(path: str, messages: Any) -> list[str]:
        if not isinstance(messages, dict):
            return [f"{path}: {message}" for message in messages]
        return [line for key in messages for line in flatten(f"{path}[{key}]", messages[key])]

    faults = error.messages_dict.items()
    return " ".join(
        line
        for key, messages in faults
        for line in flatten("top level" if key == "_schema" else key, messages)
    )
