from tests.cli.conftest import brief_fits  # noqa: F401
