"""The settings file."""

import dataclasses
import re

import pytest
import yaml

from extender.server.settings_file import SettingsError, load_settings
from extender.settings import Settings
from tests.harness.plane import ROOT
from tests.harness.servers import SHIPPED_URL, shipped_config

SHIPPED = ROOT / "config" / "settings.yaml"

BAD = {
    "a misspelt key": ("bindTimeout: 5", "bindTimeout: Unknown field.* bindTimeoutSeconds"),
    "a duration": ("bindTimeoutSeconds: 10m", "bindTimeoutSeconds: Not a valid number"),
    "not a number": ("staleAfterSeconds: .nan", "staleAfterSeconds: Special"),
    "out of range": ("maxWaitingBinds: 0", "maxWaitingBinds: Must be greater"),
    "a fraction": ("watchTimeoutSeconds: 1.5", "watchTimeoutSeconds: Not a valid integer"),
    "no value": ("scoring:", "scoring: Field may not be null"),
    "an unknown choice": ("logLevel: loud", "logLevel: Must be one of"),
    "a quoted boolean": ('serveBind: "false"', "serveBind: Not a valid boolean"),
    "a name for a list": ("schedulerNames: mine", "schedulerNames: Not a valid list"),
    "a number in a list": ("schedulerNames: [a, 7]", r"schedulerNames\[1\]: Not a valid string"),
    "two faults": ("scoring: 1\nlogLevel: 2", "scoring: .* logLevel: "),
    "a list": ("- scoring", "top level: Invalid input type"),
    "broken YAML": ("scoring: pack\nlogLevel: [", "line 2"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "settings.yaml"


@pytest.mark.parametrize(("text", "error"), BAD.values(), ids=BAD)
def test_a_bad_file_gives_one_line_with_its_path_and_the_key(path, text, error):
    path.write_text(text)
    with pytest.raises(SettingsError, match=f"^{re.escape(str(path))}: .*{error}.*$"):
        load_settings(path)


def test_a_missing_file_is_named(path):
    with pytest.raises(SettingsError, match=r"settings\.yaml: .*No such file"):
        load_settings(path)


def test_what_a_file_leaves_out_keeps_its_default(path):
    path.write_text("# nothing yet")
    assert load_settings(path) == Settings()
    path.write_text("schedulerNames: [a, b]\nserveBind: false")
    assert load_settings(path) == Settings(scheduler_names=("a", "b"), serve_bind=False)


def test_the_shipped_file_gives_every_setting_at_its_default():
    assert load_settings(SHIPPED) == Settings()
    assert len(yaml.safe_load(SHIPPED.read_text())) == len(dataclasses.fields(Settings))


def test_the_defaults_suit_the_shipped_scheduler():
    config = shipped_config("scheduler.yaml", SHIPPED_URL)
    assert config["profiles"][0]["schedulerName"] in Settings().scheduler_names
    assert int(config["extenders"][1]["httpTimeout"].removesuffix("s")) > Settings().bind_timeout
