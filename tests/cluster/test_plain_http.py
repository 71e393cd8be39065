"""The bare GET, against a server that answers from a script."""

import shutil
import socketserver
import ssl
import subprocess
import threading
from base64 import b64encode

import pytest

from beam_prep._storage.cloud.plain_http import Origin

WHOLE = b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndata"
HANG_UP = None


@pytest.fixture
def serve():
    class Scripted(socketserver.StreamRequestHandler):
        def handle(self):
            server.connections += 1
            while line := self.rfile.readline():
                if line == b"\r\n":
                    self.wfile.write(server.answers.pop(0))
                    if server.answers[:1] == [HANG_UP]:
                        server.answers.pop(0)
                        return

    def serve(*answers, tls=None):
        server.answers, server.connections = list(answers), 0
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server, f"http{'s' if tls else ''}://127.0.0.1:{server.server_address[1]}"

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Scripted) as server:
        server.daemon_threads = True
        yield serve
        server.shutdown()


def test_a_connection_is_kept_and_replaced_when_it_is_closed(serve):
    server, url = serve(WHOLE, WHOLE, HANG_UP, WHOLE)
    origin = Origin(url)
    assert [origin.get("/", {}) for _ in range(3)] == [b"data"] * 3
    assert server.connections == 2


@pytest.mark.parametrize(
    ("answer", "headers"),
    [
        (WHOLE[:-1], {}),
        (WHOLE.replace(b"200 OK", b"503 Slow Down"), {}),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\ndata\r\n0\r\n\r\n", {}),
        (WHOLE, {"range": "bytes=1-2"}),
    ],
    ids=["cut off", "refused", "chunked", "range ignored"],
)
def test_anything_unusual_is_left_to_the_library(serve, answer, headers):
    _, url = serve(answer, HANG_UP)
    assert Origin(url).get("/", headers) is None


@pytest.mark.parametrize(
    ("header", "checksum"),
    [  # Each algorithm's published value for "123456789".
        ("x-amz-checksum-crc32: ", "cbf43926"),
        ("x-amz-checksum-crc32c: ", "e3069283"),
        ("x-amz-checksum-type: FULL_OBJECT\r\nX-Amz-Checksum-Crc64nvme: ", "ae8b14860a799888"),
        ("x-amz-checksum-sha1: ", "f7c3bc1d808e04732adf679965ccc34ca7ae3441"),
        ("x-goog-hash: md5=JfnnlDI7RTiF9RgfG2JNCw==,crc32c=", "e3069283"),
    ],
)
def test_a_body_must_match_its_checksum(serve, header, checksum):
    stated = header.encode() + b64encode(bytes.fromhex(checksum))
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n" + stated + b"\r\n\r\n"
    origin = Origin(serve(head + b"123456789", head + b"123456780")[1])
    assert [origin.get("/", {}), origin.get("/", {})] == [b"123456789", None]


@pytest.mark.parametrize(
    ("stated", "body"), [(b"crc32: AAAAAA==-3", b"data"), (b"new: AAAA", None)]
)
def test_checksums_of_parts_pass_and_unknown_ones_go_to_the_library(serve, stated, body):
    _, url = serve(WHOLE.replace(b"OK", b"OK\r\nx-amz-checksum-" + stated))
    assert Origin(url).get("/", {}) == body


def test_questions_on_free_connections_are_answered_later(serve):
    server, url = serve(WHOLE, WHOLE.replace(b"data", b"next"), WHOLE)
    origin = Origin(url)
    assert origin.ask("/", {}) is None
    origin.get("/", {})
    answer = origin.ask("/", {})
    assert origin.ask("/", {}) is None
    assert (answer(), origin.ask("/", {})(), server.connections) == (b"next", b"data", 1)


def test_a_proxy_is_never_bypassed(serve, monkeypatch):
    server, url = serve(WHOLE)
    monkeypatch.setenv("http_proxy", url)
    assert Origin(url).get("/", {}) is None
    assert server.connections == 0


def test_https_needs_a_trusted_certificate(serve, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=test"
    )
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    _, url = serve(WHOLE, tls=tls)
    assert Origin(url).get("/", {}) is None
    assert Origin(url, str(tmp_path / "certificate")).get("/", {}) == b"data"
