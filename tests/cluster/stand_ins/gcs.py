"""As much of Google Cloud Storage as a job uses, and the endpoint that gives out its tokens."""

import gzip
import json
import re
import uuid
from base64 import b64encode
from datetime import UTC, datetime
from urllib.parse import unquote

import google_crc32c

from .https import Answer, BucketService

PROJECT = "some-project"
GZIP = ("Content-Encoding", "gzip")
NO_TRANSFORM = ("Cache-Control", "no-transform")


class Gcs(BucketService):
    name, url = "UploadServer", "gs://data"
    throttled = (429, "The rate limit is exceeded")

    def __init__(self, certificate):
        super().__init__(certificate)
        self.token = "dummy-token"
        account = {
            "type": "service_account",
            "project_id": PROJECT,
            "client_email": "dummy@example.invalid",
            "private_key": certificate.key.read_text(),
            "token_uri": f"{self.endpoint}/token",
        }
        (account_file := certificate.folder / "account.json").write_text(json.dumps(account))
        self.environment = {
            "API_ENDPOINT_OVERRIDE": self.endpoint,
            "GOOGLE_APPLICATION_CREDENTIALS": str(account_file),
            "REQUESTS_CA_BUNDLE": str(certificate.path),
        }

    def error(self, status, message):
        details = {"code": status, "message": message, "errors": [{"message": message}]}
        return _json({"error": details}, status)

    def answer(self, request):
        if request.path == "/token":
            return _json({"access_token": self.token, "expires_in": 3600})
        if request.headers["authorization"] != f"Bearer {self.token}" and not self.is_public:
            return self.error(401, "Invalid credentials")
        if request.path == "/batch/storage/v1":
            return self._delete_several(request)
        if upload := request.query.get("upload_id"):
            return self._resume(request, upload)
        if self.requester_pays and request.query.get("userProject") != PROJECT:
            return self.error(
                400, "Bucket is a requester pays bucket but no user project provided."
            )
        if request.path.startswith("/upload/"):
            return self._begin_upload(request)
        if request.path == "/storage/v1/b/data":
            return _json({"name": "data"})
        if request.path == "/storage/v1/b/data/o":
            return self._list(request.query)
        if (key := request.path.partition("/b/data/o/")[2]) not in self.objects:
            return self.error(404, "No such object")
        if request.method == "DELETE":
            del self.objects[key]
            return Answer(204)
        is_download = request.path.startswith("/download/")
        return self._download(request, key) if is_download else _json(self._resource(key))

    def _resource(self, key):
        stored = self.objects[key]
        changed = datetime.fromtimestamp(stored.seconds, UTC).isoformat(timespec="milliseconds")
        return {
            "name": key,
            "size": str(len(stored.data)),
            "updated": changed.replace("+00:00", "Z"),
            "generation": str(int(stored.seconds * 1e6)),
            "crc32c": b64encode(google_crc32c.value(stored.data).to_bytes(4)).decode(),
            "contentEncoding": "gzip" if GZIP in stored.headers else None,
        }

    def _list(self, query):
        start, token = query.get("startOffset", ""), query.get("pageToken", "")
        keys, token = self.page(query["prefix"], lambda key: key >= start, token)
        more = {"nextPageToken": token} if token else {}
        return _json(({"items": list(map(self._resource, keys))} if keys else {}) | more)

    def _download(self, request, key):
        stored, resource = self.objects[key], self._resource(key)
        headers = [
            ("x-goog-generation", resource["generation"]),
            ("x-goog-stored-content-encoding", resource["contentEncoding"] or "identity"),
        ]
        accepts_gzip = "gzip" in (request.headers["accept-encoding"] or "")
        # Unless told not to, the service unzips for those who cannot, and ignores their range.
        if GZIP in stored.headers and not accepts_gzip and NO_TRANSFORM not in stored.headers:
            return Answer(200, gzip.decompress(stored.data), headers)
        checksum = [("x-goog-hash", f"crc32c={resource['crc32c']}")]
        return self.ranged(request, stored.data, [*headers, *stored.headers], checksum)

    def _begin_upload(self, request):
        if request.query["uploadType"] == "resumable":
            self.uploads[upload := uuid.uuid4().hex] = json.loads(request.body)["name"], bytearray()
            address = f"{self.endpoint}{request.target}&upload_id={upload}"
            return Answer(200, headers=[("Location", address)])
        boundary = request.body.partition(b"\r\n")[0]
        resource, data = (
            part.partition(b"\r\n\r\n")[2][:-2] for part in request.body.split(boundary)[1:3]
        )
        self.put(key := json.loads(resource)["name"], data)
        return _json(self._resource(key))

    def _resume(self, request, upload):
        if request.method == "DELETE":
            del self.uploads[upload]
            return Answer(499)
        key, data = self.uploads[upload]
        extent, total = request.headers["content-range"].removeprefix("bytes ").split("/")
        if extent != "*":  # Bytes that are sent again are ignored.
            data += request.body[len(data) - int(extent.partition("-")[0]) :]
        if total != str(len(data)):
            return Answer(308, headers=[("Range", f"bytes=0-{len(data) - 1}")])
        self.put(key, bytes(data))
        return _json(self._resource(key))

    def _delete_several(self, request):
        text = ""
        for key in re.findall(r"DELETE \S*/b/data/o/([^?\s]*)", request.body.decode()):
            status = 204 if self.objects.pop(unquote(key), None) else 404
            text += "--part\nContent-Type: application/http\nContent-ID: <0>\n\n"
            text += f"HTTP/1.1 {status} -\nContent-Length: 0\n\n\n"
        kind = "Content-Type", "multipart/mixed; boundary=part"
        return Answer(200, f"{text}--part--\n".encode(), [kind])


def _json(value, status=200):
    return Answer(status, json.dumps(value).encode(), [("Content-Type", "application/json")])
