"""Amazon S3, and servers that speak its protocol."""

import hashlib
import hmac
import os
import re
import time
from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

import botocore.session
from botocore.config import Config
from botocore.exceptions import ClientError, NoCredentialsError
from botocore.handlers import add_expect_header

from .._model.reference import File
from . import READ_AHEAD
from .bucket import Buckets, PartedUpload, byte_range, listed_file, split
from .plain_http import Origin, Request

_DELETES_AT_ONCE = 1000
_EMPTY_BODY = hashlib.sha256().hexdigest()
_SIGNED_FOR = re.compile(r"AWS4-HMAC-SHA256 Credential=[^,]*/\d{8}/([^/]+)/s3/aws4_request")


def connect(options: Any) -> "S3":
    with S3.asking():
        if options is None:
            return S3({})
        from apache_beam.io.aws.clients.client_options import get_client_kwargs
        from apache_beam.options.pipeline_options import S3Options

        return S3(get_client_kwargs(options, S3Options))


class _Route(NamedTuple):
    """How boto reached a bucket, after any redirect, so that further reads can go the same way."""

    origin: Origin
    prefix: str
    region: str


class S3(Buckets):
    def __init__(self, settings: dict[str, Any]) -> None:
        session = botocore.session.get_session()
        # `Expect: 100-continue` doubles each upload's round trips, and ours are small parts.
        session.unregister("before-call.s3", add_expect_header)
        session.register("before-parse.s3.ListObjectsV2", _parse_contents)
        config = Config(
            max_pool_connections=READ_AHEAD,
            connect_timeout=10,
            s3={"payload_signing_enabled": False},  # An upload's CRC is checked, at far less cost.
            retries={"mode": "standard"} if "AWS_RETRY_MODE" not in os.environ else None,
        )
        self.boto = session.create_client("s3", config=config, **settings)
        self.boto.meta.events.register("before-send.s3.GetObject", self._note_route)
        self._credentials = self.boto._get_credentials()
        bundle = settings.get("verify") or session.get_config_variable("ca_bundle")
        self._certificates = bundle if isinstance(bundle, str) and os.path.isfile(bundle) else None
        self._routes: dict[str, _Route] = {}

    def _plain_request(self, path: str) -> Request | None:
        bucket, key = split(path)
        if not (route := self._routes.get(bucket)):
            return None
        target = route.prefix + quote(key)
        return Request(route.origin, target, self._signed(route, target))

    def _read_with_library(self, path: str, start: int, length: int | None) -> bytes:
        (bucket, key), wanted = split(path), byte_range(start, length)
        try:
            extent = {"Range": wanted["range"]} if wanted else {}
            return bytes(self.boto.get_object(Bucket=bucket, Key=key, **extent)["Body"].read())
        except ClientError as error:
            if _status(error) == 416:  # The start lies past the end.
                return b""
            raise

    def upload(self, path: str) -> PartedUpload:
        return _Upload(self, *split(path))

    def delete(self, paths: list[str]) -> None:
        keys = defaultdict(list)
        for bucket, key in map(split, paths):
            keys[bucket].append({"Key": key})
        for bucket, objects in keys.items():
            for start in range(0, len(objects), _DELETES_AT_ONCE):
                some = {"Objects": objects[start : start + _DELETES_AT_ONCE], "Quiet": True}
                with self.asking():
                    answer = self.boto.delete_objects(Bucket=bucket, Delete=some)
                for failure in answer.get("Errors", ()):
                    if failure["Code"] != "NoSuchKey":
                        raise OSError(f"{failure['Code']} for {failure['Key']}")

    def stat(self, path: str) -> File:
        bucket, key = split(path)
        if not key:
            return File(path)
        try:
            with self.asking():
                found = self.boto.head_object(Bucket=bucket, Key=key)
        except FileNotFoundError:
            return File(path)
        return listed_file(path, found["ContentLength"], found["LastModified"].timestamp())

    def walk(self, folder: str) -> list[File]:
        bucket, prefix = split(f"{folder}/")
        with self.asking():
            pages = self.boto.get_paginator("list_objects_v2").paginate(
                Bucket=bucket, Prefix=prefix
            )
            return [
                listed_file(f"s3://{bucket}/{key}", one["Size"], one["LastModified"].timestamp())
                for page in pages
                for one in page.get("Contents", ())
                if not (key := one["Key"]).endswith("/")
            ]

    @staticmethod
    def as_os_error(error: Exception) -> OSError:
        if isinstance(error, NoCredentialsError):
            return PermissionError(
                "no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "on the workers too"
            )
        if not isinstance(error, ClientError):
            return OSError(str(error).strip().replace("\n", " "))
        fault = error.response.get("Error", {})
        is_absent = _status(error) == 404 and fault.get("Code") != "NoSuchBucket"
        kind = FileNotFoundError if is_absent else OSError
        return kind(f"{str(fault.get('Message')).rstrip('.')} ({fault.get('Code')})")

    def _note_route(self, request: Any, **_: Any) -> None:
        asked = request.context.get("input_params", {})
        authorization = request.headers.get("Authorization", b"")
        signed = _SIGNED_FOR.match(os.fsdecode(authorization))
        url, key = urlsplit(request.url), quote(asked.get("Key", ""))
        if not (signed and key and url.path.endswith(key)) or url.query:
            return
        known, way = self._routes.get(asked["Bucket"]), (url.path.removesuffix(key), signed[1])
        if known is None or (known.origin.host, *known[1:]) != (url.netloc, *way):
            self._routes[asked["Bucket"]] = _Route(Origin(request.url, self._certificates), *way)

    def _signed(self, route: _Route, target: str) -> dict[str, str]:
        """The headers of Signature Version 4, for a GET without a query."""
        keys = self._credentials.get_frozen_credentials()
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"x-amz-content-sha256": _EMPTY_BODY, "x-amz-date": now}
        if keys.token:
            headers["x-amz-security-token"] = keys.token
        covered = {"host": route.origin.host} | headers
        lines = "".join(f"{name}:{value}\n" for name, value in covered.items())
        names, scope = ";".join(covered), f"{now[:8]}/{route.region}/s3/aws4_request"
        digest = hashlib.sha256(f"GET\n{target}\n\n{lines}\n{names}\n{_EMPTY_BODY}".encode())
        signer = _signer(keys.secret_key, scope).copy()
        signer.update(f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest.hexdigest()}".encode())
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={keys.access_key}/{scope}, "
            f"SignedHeaders={names}, Signature={signer.hexdigest()}"
        )
        return headers


@lru_cache(maxsize=8)
def _signer(secret: str, scope: str) -> hmac.HMAC:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return hmac.new(key, digestmod="sha256")


def _parse_contents(response_dict: Any, customized_response_dict: Any, **_: Any) -> None:
    """Take a page's objects out of boto's hands: its parser is most of a listing's time."""
    if response_dict["status_code"] != 200:
        return
    page = ElementTree.fromstring(response_dict["body"])
    space = page.tag[: page.tag.find("}") + 1]
    customized_response_dict["Contents"] = [
        {
            "Key": one.findtext(f"{space}Key"),
            "Size": int(one.findtext(f"{space}Size", "")),
            "LastModified": datetime.fromisoformat(one.findtext(f"{space}LastModified", "")),
        }
        for one in page.findall(f"{space}Contents")
    ]
    page[:] = [one for one in page if one.tag != f"{space}Contents"]
    response_dict["body"] = ElementTree.tostring(page)


def _status(error: Any) -> Any:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")


class _Upload(PartedUpload):
    def __init__(self, client: S3, bucket: str, key: str) -> None:
        super().__init__(client)
        self._boto, self._where = client.boto, {"Bucket": bucket, "Key": key}
        self._parts: list[dict[str, Any]] = []

    def _put(self, whole: bytearray) -> None:
        self._boto.put_object(Body=whole, **self._where)

    def _send(self, part: bytearray) -> None:
        if "UploadId" not in self._where:
            self._where["UploadId"] = self._boto.create_multipart_upload(**self._where)["UploadId"]
        number = len(self._parts) + 1
        sent = self._boto.upload_part(Body=part, PartNumber=number, **self._where)
        self._parts.append({"PartNumber": number, "ETag": sent["ETag"]})

    def _finish(self) -> None:
        self._boto.complete_multipart_upload(MultipartUpload={"Parts": self._parts}, **self._where)

    def _abort(self) -> None:
        if "UploadId" in self._where:
            self._boto.abort_multipart_upload(**self._where)
