"""What the buckets' stand-ins share: TLS, objects in memory, and faults."""

import shutil
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import pytest

from tests.cluster.servers import files_of

FAULTS = ("throttled", "server error", "hung up", "answer lost", "body cut", "body damaged")


class Certificate:
    """Self-signed, for 127.0.0.1."""

    def __init__(self, folder):
        if not shutil.which("openssl"):
            pytest.skip("needs openssl")
        self.folder, self.path, self.key = folder, folder / "certificate", folder / "key"
        command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate"
        command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)

    def for_server(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.path, self.key)
        return tls


class Request(NamedTuple):
    method: str
    target: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def is_from_library(self):
        return "user-agent" in self.headers


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()
    has_checksum: bool = False


class Stored(NamedTuple):
    data: bytes
    seconds: float
    headers: tuple = ()


class BucketService:
    """One bucket, `data`. `fault(request)` gives one of FAULTS, or None for a sound answer."""

    def __init__(self, certificate):
        self.objects, self.uploads, self.requests = {}, {}, []
        self.fault = lambda request: None
        self.page_size, self.is_public, self.requester_pays = 1000, False, False
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.service, self._server.tls = self, certificate.for_server()
        self.endpoint = f"https://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def put(self, key, data, headers=()):
        self.objects[key] = Stored(data, time.time(), tuple(headers))
        return f"{self.url}/{key}"

    def upload(self, folder, name):
        for key, path in files_of(folder, name):
            self.put(key, path.read_bytes())
        return f"{self.url}/{name}"

    def digests(self, name):
        below = {
            k.removeprefix(f"{name}/"): v
            for k, v in self.objects.items()
            if k.startswith(f"{name}/")
        }
        return {key: sha256(one.data).hexdigest() for key, one in below.items() if key[0] != "."}

    def page(self, prefix, is_wanted, token):
        """Its keys, and the next page's token."""
        keys = sorted(k for k in self.objects if k.startswith(prefix) and is_wanted(k))
        keys = [key for key in keys if key > bytes.fromhex(token).decode()]
        page = keys[: self.page_size]
        return page, page[-1].encode().hex() if len(keys) > len(page) else None

    def ranged(self, request, data, headers, checksum):
        if not (wanted := request.headers["range"]):
            return Answer(200, data, (*headers, *checksum), bool(checksum))
        first, last = wanted.removeprefix("bytes=").split("-")
        if not (part := data[int(first) : int(last) + 1 if last else None]):
            return self.error(416, "InvalidRange")
        extent = f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}"
        return Answer(206, part, (*headers, ("Content-Range", extent)))

    def respond(self, request, fault):
        with self._lock:
            self.requests.append(request)
            if fault == "throttled":
                return self.error(*self.throttled)
            if fault == "server error":
                return self.error(500, "InternalError")
            return None if fault == "hung up" else self.answer(request)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def finish_request(self, connection, address):
        # Clients hang up, and get killed.
        with suppress(OSError), self.tls.wrap_socket(connection, server_side=True) as secure:
            super().finish_request(secure, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        service, (path, _, query) = self.server.service, self.path.partition("?")
        query = dict(parse_qsl(query, keep_blank_values=True))
        request = Request(self.command, self.path, unquote(path), query, self.headers, self._body())
        fault = service.fault(request)
        answer = service.respond(request, fault)
        if fault in ("hung up", "answer lost"):
            self.close_connection = True
            return
        body = b"" if self.command == "HEAD" else answer.body
        if fault == "body cut":
            body, self.close_connection = body[: len(body) // 2], True
        elif fault == "body damaged" and body and answer.has_checksum:
            body = bytes([body[0] ^ 1]) + body[1:]
        self.send_response_only(answer.status)
        self.send_header("Server", service.name)
        for header in (*answer.headers, ("Content-Length", len(answer.body))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _body(self):
        if self.headers["transfer-encoding"] == "chunked":
            return read_chunks(self.rfile)[0]
        body = self.rfile.read(length := int(self.headers["content-length"] or 0))
        if len(body) < length:
            raise ConnectionResetError
        return body

    def log_message(self, *_):
        pass


def read_chunks(stream):
    """The data of a chunked body, and its trailer."""
    data, trailer = [], b""
    while (line := stream.readline()) and (length := int(line, 16)):
        data.append(stream.read(length + 2)[:-2])
    if not line:
        raise ConnectionResetError
    while line := stream.readline().strip():
        trailer += line
    return b"".join(data), trailer.decode()
