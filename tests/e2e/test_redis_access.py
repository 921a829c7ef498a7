"""A Redis with a password and TLS."""

import subprocess
from urllib.parse import quote

import pytest

from folkmoot import AsyncClient
from folkmoot.errors import FolkmootError
from tests.chaos.audit import files_with
from tests.support.bus import assert_whole, services, talk
from tests.support.redis import RedisServer, free_port
from tests.support.system import eventually

PASSWORD = "hunter/two@#?"
API_KEY = "sk-test-0123456789abcdef"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Yield the server, and a function that makes its URL."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    files = "-keyout", key, "-out", certificate
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    tls = "--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key
    flags = "--tls-auth-clients", "no", "--requirepass", PASSWORD, "--appendfsync", "always"

    def url(password=PASSWORD, trusting=True):
        authority = f"?ssl_ca_certs={certificate}" * trusting
        return f"rediss://:{quote(password, safe='')}@127.0.0.1:{port}/0{authority}"

    with RedisServer(folder / "data", *tls, *flags) as server:
        yield server, url


async def test_runs_work_through_a_restart_and_no_secret_is_logged_or_stored(
    guarded, options, caplog
):
    server, url = guarded
    options |= {"redis_url": url(), "api_key": API_KEY}
    caplog.set_level("DEBUG", "folkmoot")
    async with services(options), AsyncClient(**options) as client:
        assert_whole((await client.run(talk(2))).events, 2)
        server.kill()
        await eventually(lambda: "cannot be used" in caplog.text)
        server.start()
        assert_whole((await client.run(talk(2))).events, 2)
    assert files_with("turn.spoken", server.folder)
    for secret in ("hunter", API_KEY):
        assert secret not in caplog.text
        assert files_with(secret, server.folder) == []


async def test_a_client_names_what_is_wrong_but_not_the_password(guarded):
    server, url = guarded
    wrong = {
        url("hunter-three"): "refused the password",
        server.url: "refused the password",
        url(trusting=False): "ssl_ca_certs",
        f"redis://:12/hunter@127.0.0.1:{server.port}": "percent-encoded",
        f"redis://:hunter@127.0.0.1:{server.port}?no_such_option=1": "not a Redis URL",
        f"redis://:hunter@127.0.0.1:{free_port()}": "Start it",
    }
    for address, cause in wrong.items():
        with pytest.raises(FolkmootError, match=cause) as raised:
            await AsyncClient(address).__aenter__()
        assert "hunter" not in str(raised.value)


def test_a_service_with_the_wrong_password_exits_with_the_cause(guarded, cli):
    done = cli("serve", "agent", status=1, FOLKMOOT_REDIS_URL=guarded[1]("hunter-three"))
    assert "refused the password" in done.stderr
    assert "hunter" not in done.stdout + done.stderr
