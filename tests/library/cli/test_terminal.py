import json
import re

import pytest
from click.testing import CliRunner

from headwater.cli.group import cli
from tests.library.workspace import at_most

STEERING = "\x1b]0;title\x07\x1b[8m\x9b2J\r\u202e"
SPELT_OUT = r"\x1b]0;title\x07\x1b[8m\x9b2J\r\u202e"


def on_a_terminal(shop, *arguments):
    return CliRunner().invoke(cli, ["-C", str(shop.root), *arguments], color=True, catch_exceptions=False)


@pytest.fixture
def approved(shop):
    shop.source()
    shop.suite("raw.orders", at_most("amount", 100))
    shop.deliver(1, (1, 500), suffix=STEERING)
    shop.run(1)
    shop.project.approve("shop", "2024-01-01", reason=STEERING, user=STEERING)
    return shop


def test_users_text_cannot_steer_the_terminal(approved):
    for arguments in (["releases"], ["why", "raw.orders", "--where", "id = 1"], ["releases", STEERING]):
        shown = on_a_terminal(approved, *arguments).output
        assert SPELT_OUT in shown
        assert re.sub(r"\x1b\[[01]m|\n", "", shown).isprintable()


def test_json_escapes_controls_and_keeps_their_value(approved):
    shown = on_a_terminal(approved, "releases", "--json").stdout
    assert shown.replace("\n", "").isprintable()
    assert json.dumps(STEERING) in json.dumps(json.loads(shown))


def test_our_own_colours_and_exact_formats_get_through(approved):
    assert "\x1b[1mraw.orders\x1b[0m" in on_a_terminal(approved, "lineage", "raw.orders").stdout
    assert on_a_terminal(approved, "sql", "select chr(27) as a", "--format", "csv").stdout == "a\n\x1b\n"
