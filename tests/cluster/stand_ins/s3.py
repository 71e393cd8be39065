"""As much of S3 as a job uses. It checks each signature, with boto's own signer."""

import io
import re
import time
import uuid
import zlib
from base64 import b64encode
from email.utils import formatdate
from hashlib import md5
from html import unescape
from urllib.parse import quote_plus

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.cluster.servers import KEY_ID, KEYS, SECRET

from .https import Answer, BucketService, read_chunks

_TOKEN, _REGION = "dummy-session/token+=", "eu-west-3"


class S3(BucketService):
    name, url = "AmazonS3", "s3://data"
    throttled, most_parts = (503, "SlowDown"), 10_000

    def __init__(self, certificate):
        super().__init__(certificate)
        self.environment = KEYS | {
            "AWS_SESSION_TOKEN": _TOKEN,
            "AWS_DEFAULT_REGION": _REGION,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_CA_BUNDLE": str(certificate.path),
        }

    def error(self, status, code):
        return _xml("Error", f"<Code>{code}</Code><Message>Refused.</Message>", status)

    def answer(self, request):
        if not (self._is_signed(request) if request.headers["authorization"] else self.is_public):
            return self.error(403, "AccessDenied")
        if self.requester_pays and request.headers["x-amz-request-payer"] != "requester":
            return self.error(403, "AccessDenied")
        key, query = request.path.removeprefix("/data").removeprefix("/"), request.query
        if "list-type" in query:
            return self._list(query)
        if "delete" in query:
            for name in re.findall("<Key>(.*?)</Key>", request.body.decode()):
                self.objects.pop(unescape(name), None)
            return _xml("DeleteResult", "")
        if "uploads" in query:
            metadata = [pair for pair in request.headers.items() if "x-amz-meta-" in pair[0]]
            self.uploads[upload := uuid.uuid4().hex] = {}, metadata
            return _xml("InitiateMultipartUploadResult", f"<UploadId>{upload}</UploadId>")
        if "uploadId" in query:
            return self._multipart(request, key)
        if request.method == "PUT":
            self.put(key, _payload(request))
            return Answer(200)
        if not (stored := self.objects.get(key)):
            return self.error(404, "NoSuchKey")
        headers = *stored.headers, ("Last-Modified", formatdate(stored.seconds, usegmt=True))
        headers += (("ETag", f'"{md5(stored.data).hexdigest()}"'),)
        is_asked = request.headers["x-amz-checksum-mode"] == "ENABLED"
        checksum = [("x-amz-checksum-crc32", _crc32(stored.data))] if is_asked else []
        return self.ranged(request, stored.data, headers, checksum)

    def _is_signed(self, request):
        given = request.headers["authorization"]
        names = re.search("SignedHeaders=([^,]*)", given)[1].split(";")
        headers = {name: request.headers[name] for name in names}
        signed = AWSRequest(request.method, self.endpoint + request.target, headers)
        signed.context["timestamp"] = headers["x-amz-date"]
        boto = S3SigV4Auth(Credentials(KEY_ID, SECRET), "s3", _REGION)
        text = boto.string_to_sign(signed, boto.canonical_request(signed))
        has_token = headers.get("x-amz-security-token") == _TOKEN
        return has_token and given.endswith(boto.signature(text, signed))

    def _list(self, query):
        after, token = query.get("start-after", ""), query.get("continuation-token", "")
        keys, token = self.page(query["prefix"], lambda key: key > after, token)
        text = (
            f"<EncodingType>url</EncodingType><IsTruncated>{str(bool(token)).lower()}</IsTruncated>"
        )
        for key in keys:
            stored = self.objects[key]
            changed = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(stored.seconds))
            text += f"<Contents><Key>{quote_plus(key, '/')}</Key><Size>{len(stored.data)}</Size>"
            text += f"<ETag>&quot;{md5(stored.data).hexdigest()}&quot;</ETag>"
            text += f"<LastModified>{changed}</LastModified></Contents>"
        text += f"<NextContinuationToken>{token}</NextContinuationToken>" if token else ""
        return _xml("ListBucketResult", text)

    def _multipart(self, request, key):
        if (upload := request.query["uploadId"]) not in self.uploads:
            return self.error(404, "NoSuchUpload")
        parts, metadata = self.uploads[upload]
        if request.method == "PUT":
            if int(number := request.query["partNumber"]) > self.most_parts:
                return self.error(400, "InvalidArgument")
            parts[number] = _payload(request)
            return Answer(200, headers=[("ETag", f'"{number}"')])
        del self.uploads[upload]
        if request.method == "DELETE":
            return Answer(204)
        numbers = re.findall(r"<PartNumber>(\d+)", request.body.decode())
        self.put(key, b"".join(parts[number] for number in numbers), metadata)
        return _xml("CompleteMultipartUploadResult", "")


def _xml(root, text, status=200):
    return Answer(status, f"<{root}>{text}</{root}>".encode())


def _crc32(data):
    return b64encode(zlib.crc32(data).to_bytes(4)).decode()


def _payload(request):
    """Over HTTPS, boto sends the checksum behind the data."""
    data, trailer = read_chunks(io.BytesIO(request.body))
    assert trailer == f"x-amz-checksum-crc32:{_crc32(data)}"
    return data
