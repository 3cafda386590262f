"""Calling the command line within the test's own process."""

import json

from click.testing import CliRunner

from consumers.cli.main import main


def call(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.stderr
    return result


def records_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
