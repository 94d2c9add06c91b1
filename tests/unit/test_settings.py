"""Settings as they come from a shell or an env file."""

import pytest

from sayso import Client, SaysoError
from sayso.server.identity.admission import Admission
from sayso.settings import Settings


@pytest.mark.parametrize("quote", ['"', "'"])
def test_quotes_that_an_env_file_has_left_are_no_part_of_a_value(monkeypatch, quote):
    values = {"HOME": "/var/lib/sayso", "POOL_SIZE": "5", "URL": "http://127.0.0.1:9"}
    for name, value in values.items():
        monkeypatch.setenv(f"SAYSO_{name}", f"{quote}{value}{quote}\r")
    settings = Settings.from_env()
    assert (settings.home, settings.pool_size) == (values["HOME"], 5)
    assert Client()._transport.url == values["URL"]


@pytest.mark.parametrize("between", [", ", "\n"])
def test_entries_without_a_semicolon_give_nobody_anothers_tenant(between):
    tenants = f"@acme.example=acme{between}@globex.example=globex,globex-eu"
    with pytest.raises(SaysoError, match="SAYSO_OIDC_TENANTS with semicolons"):
        Admission(Settings(oidc_reviewers="@acme.example", oidc_tenants=tenants))
