"""Databases and addresses as they are in real installations."""

import asyncio
import secrets
import ssl
from urllib.parse import parse_qsl

import pytest
import trustme

from sayso import Client, SaysoError
from sayso.settings import Settings
from sayso.store.db.database_url import for_asyncpg
from sayso.store.db.pool import Store
from tests.support.database_proxy import DatabaseProxy
from tests.support.server import new_database, sql


def query_of(url):
    return dict(
        parse_qsl(for_asyncpg(f"postgres://u:p@db.invalid/d?{url}", "URL").partition("?")[2])
    )


@pytest.mark.parametrize(
    ("query", "mode"),
    [
        ("sslmode=require&channel_binding=require", "verify-full"),
        ("sslrootcert=system", "verify-full"),
        ("ssl=true", "require"),
        ("requiressl=1", "require"),
        ("sslmode=verify-full&connect_timeout=10&keepalives=1", "verify-full"),
    ],
)
def test_a_demand_for_tls_is_kept(query, mode):
    options = query_of(query)
    assert options.pop("sslmode") == mode and options.keys() <= {
        "sslrootcert",
        "target_session_attrs",
    }


async def opens(dsn):
    async with Store.open(dsn, Settings()):
        return True


async def test_a_verified_url_works_with_the_systems_certificates_and_never_without_tls(
    cluster, tmp_path, monkeypatch
):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "roots.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    dsn = await new_database(cluster)
    query = "sslmode=require&channel_binding=require&connect_timeout=10&keepalives=1"
    async with (
        DatabaseProxy(dsn, tls=context).serving() as secure,
        DatabaseProxy(dsn).serving() as plain,
    ):
        with pytest.raises(SaysoError, match="certificate was refused"):
            await opens(secure.replace("sslmode=disable", query))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
        assert await opens(secure.replace("sslmode=disable", query))
        with pytest.raises(SaysoError, match="rejected SSL"):
            await opens(plain.replace("sslmode=disable", query))
    for query, cause in (
        ("sslmode=strict", "sslmode"),
        ("schema=public", '"schema"'),
        ("gssencmode=require", "gssencmode"),
    ):
        with pytest.raises(SaysoError, match=cause):
            await opens(f"{dsn}&{query}")


async def test_a_client_sends_its_key_only_to_a_server_with_a_trusted_certificate(
    tmp_path, monkeypatch
):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "roots.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    requests = []

    async def answer(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        writer.close()

    async def ask(url):
        async with Client(url, "CANARY", retry_for=0) as client:
            await client.get_run("x")

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=context) as server:
        url = f"HTTPS://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(SaysoError, match="CERTIFICATE_VERIFY_FAILED"):
            await ask(url)
        assert requests == []
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
        with pytest.raises(SaysoError, match="disconnected"):
            await ask(url)
    assert b"CANARY" in requests[0]


async def test_a_role_with_few_rights_and_a_shared_database_get_a_remedy_that_works(cluster):
    dsn = await new_database(cluster)
    role = f"role_{secrets.token_hex(4)}"
    await sql(dsn, f"CREATE ROLE {role} LOGIN; CREATE TABLE sessions (theirs int)")
    limited = dsn.replace("sayso@", f"{role}@")
    for url, cause in ((limited, "permission denied"), (dsn, '"sessions" already exists')):
        with pytest.raises(SaysoError, match=f"{cause}.*CREATE SCHEMA sayso"):
            await opens(url)
    await sql(dsn, f"CREATE SCHEMA sayso AUTHORIZATION {role}")
    assert await opens(f"{limited}&search_path=sayso")


async def test_another_default_isolation_level_changes_nothing(own_service, cluster):
    dsn = await new_database(cluster)
    ((name,),) = await sql(dsn, "SELECT current_database()")
    await sql(dsn, f"ALTER DATABASE {name} SET default_transaction_isolation = 'serializable'")
    service = await own_service(database_url=dsn)

    async def cycle():
        await service.ready()
        await service.events()
        await service.leased(await service.claim(wait=30), "complete")

    await asyncio.gather(*(cycle() for _ in range(20)))


async def test_probes_answer_head_and_a_bad_port_is_explained(service):
    for path in ("/healthz", "/readyz"):
        assert (await service.http.head(service.url + path)).status_code == 200
    with pytest.raises(SaysoError, match="host or port"):
        await Client("http://127.0.0.1:80OO", "key").get_run("x")
