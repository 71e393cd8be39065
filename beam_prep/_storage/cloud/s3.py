"""Amazon S3, and servers that speak its protocol."""

import hashlib
import hmac
import os
import re
import time
import uuid
from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_plus, urlsplit

import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.exceptions import ClientError
from botocore.handlers import add_expect_header
from botocore.parsers import ResponseParserError

from ..._model.reference import File
from .. import READ_AHEAD
from .bucket import Buckets, PartedUpload, byte_range, modified_stamp, split
from .bucket_settings import S3_REQUESTER_PAYS, BucketSettings
from .key_ranges import KeyRange, Page
from .plain_http import Origin, Request
from .retrying import TRANSIENT_STATUSES, Fault

_DELETES_AT_ONCE = 1000
_EMPTY_BODY = hashlib.sha256().hexdigest()
_SIGNED_FOR = re.compile(r"AWS4-HMAC-SHA256 Credential=[^,]*/\d{8}/([^/]+)/s3/aws4_request")
# A value with an XML escape does not match, and then its page is not plain.
_COLUMNS = [re.compile(f"<{name}>([^<&]*)</") for name in ("Key", "Size", "LastModified")]
_COLUMNS.append(re.compile('<ETag>(?:"|&quot;|&#34;)?([^<&"]*)'))
_TRANSIENT_CODES = {"BadDigest", "InternalError", "RequestTimeout", "SlowDown"}
# These come while a body is read, when boto's own retries are over.
_BROKEN_BODY = (
    exceptions.FlexibleChecksumError,
    exceptions.IncompleteReadError,
    exceptions.ResponseStreamingError,
)


def connect(options: Any, settings: BucketSettings) -> "S3":
    return S3({} if options is None else _client_arguments(options), settings)


def _client_arguments(options: Any) -> dict[str, Any]:
    from apache_beam.options.pipeline_options import S3Options

    try:
        from apache_beam.io.aws.clients.client_options import get_client_kwargs
    except ImportError:  # Before Beam 2.78.
        given = options.view_as(S3Options)
        return {
            "aws_access_key_id": given.s3_access_key_id,
            "aws_secret_access_key": given.s3_secret_access_key,
            "aws_session_token": given.s3_session_token,
            "region_name": given.s3_region_name,
            "endpoint_url": given.s3_endpoint_url,
            "use_ssl": not given.s3_disable_ssl,
            "verify": given.s3_verify,
        }
    return dict(get_client_kwargs(options, S3Options))


class _Route(NamedTuple):
    """How boto reached a bucket, after any redirect, so that further reads can go the same way."""

    origin: Origin
    prefix: str
    region: str


class S3(Buckets):
    def __init__(self, arguments: dict[str, Any], settings: BucketSettings) -> None:
        session = botocore.session.get_session()
        # A user's own number of attempts is boto's to count. Otherwise we retry, and it does not.
        attempts = session.get_config_variable("max_attempts")
        has_mode = "AWS_RETRY_MODE" in os.environ or "retry_mode" in session.get_scoped_config()
        retries: dict[str, Any] = {} if has_mode else {"mode": "standard"}
        if not (has_mode or attempts):
            retries["total_max_attempts"] = 1
        super().__init__(settings, attempts)
        self._is_boto_counting = bool(attempts)

        keys = [arguments.get(f"aws_{name}") for name in ("access_key_id", "secret_access_key")]
        if all(keys):
            session.set_credentials(*keys, arguments.get("aws_session_token"))
        self._credentials = session.get_credentials()
        # `Expect: 100-continue` doubles each upload's round trips, and ours are small parts.
        session.unregister("before-call.s3", add_expect_header)
        if settings.is_fast:
            session.register("before-parse.s3.ListObjectsV2", _parse_contents)
        if settings.s3_requester_pays:
            session.register("before-sign.s3", _accept_charges)
        config = Config(
            max_pool_connections=READ_AHEAD,
            connect_timeout=10,
            s3={"payload_signing_enabled": False},  # An upload's CRC is checked, at far less cost.
            retries=retries,
            signature_version=None if self._credentials else UNSIGNED,  # For public buckets.
        )
        self.boto = session.create_client("s3", config=config, **arguments)
        # After the signer, which listens to all of S3. One operation's handlers would come first.
        self.boto.meta.events.register_last("request-created.s3", self._note_route)
        bundle = arguments.get("verify") or session.get_config_variable("ca_bundle")
        self._certificates = bundle if isinstance(bundle, str) and os.path.isfile(bundle) else None
        self._routes: dict[str, _Route] = {}

    def _plain_request(self, path: str) -> Request | None:
        bucket, key = split(path)
        if self.settings.s3_requester_pays or not (route := self._routes.get(bucket)):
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
                self.request(self._delete, bucket, objects[start : start + _DELETES_AT_ONCE])

    def _delete(self, bucket: str, objects: list[dict[str, str]]) -> None:
        answer = self.boto.delete_objects(Bucket=bucket, Delete={"Objects": objects, "Quiet": True})
        for failure in answer.get("Errors", ()):
            if failure["Code"] != "NoSuchKey":
                fault = {"Code": failure["Code"], "Message": f"{failure['Key']} remains"}
                raise ClientError({"Error": fault}, "DeleteObjects")

    def stat(self, path: str) -> File:
        bucket, key = split(path)
        if not key:
            return File(path)
        try:
            found = self.request(self.boto.head_object, Bucket=bucket, Key=key)
        except FileNotFoundError:
            return File(path)
        return File(path, found["ContentLength"], _modified(found))

    def list_page(self, bucket: str, key_range: KeyRange) -> Page:
        where = {"StartAfter": key_range.start, "ContinuationToken": key_range.token}
        answer = self.request(
            self.boto.list_objects_v2,
            Bucket=bucket,
            Prefix=key_range.prefix,
            **{name: value for name, value in where.items() if value},
        )
        token = answer.get("NextContinuationToken") if answer.get("IsTruncated") else None
        server = answer["ResponseMetadata"]["HTTPHeaders"].get("server")
        # Amazon's directory buckets list in no order.
        is_ordered = server == "AmazonS3" and not bucket.endswith(("--x-s3", "--xa-s3"))
        is_ordered = self.settings.is_fast and (is_ordered or self.settings.s3_lists_in_order)
        found = answer.get("Contents", ())
        keys, sizes, modified = answer.get("Columns") or (
            [one["Key"] for one in found],
            [one["Size"] for one in found],
            list(map(_modified, found)),
        )
        return Page(keys, sizes, modified, token, is_ordered)

    def classify(self, error: Exception) -> Fault:
        if isinstance(error, _BROKEN_BODY):
            return Fault.TRANSIENT
        if self._is_boto_counting:
            return Fault.LASTING
        if isinstance(error, ClientError):
            passes = _status(error) in TRANSIENT_STATUSES or _code(error) in _TRANSIENT_CODES
            return Fault.TRANSIENT if passes else Fault.LASTING
        if isinstance(error, exceptions.ConnectionError):
            return Fault.UNREACHABLE
        is_broken = isinstance(error, exceptions.HTTPClientError | ResponseParserError)
        return Fault.TRANSIENT if is_broken else Fault.LASTING

    def as_os_error(self, error: Exception) -> OSError:
        if not isinstance(error, ClientError):
            return OSError(str(error).strip().replace("\n", " "))
        message = str(error.response.get("Error", {}).get("Message")).rstrip(".")
        fact = f"{message} ({_code(error)})"
        if _status(error) == 404 and _code(error) != "NoSuchBucket":
            return FileNotFoundError(fact)
        if _status(error) == 403 and not self._credentials:
            return PermissionError(
                f"{fact}, and no AWS credentials were found; set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, on the workers too"
            )
        if _code(error) in ("403", "AccessDenied") and not self.settings.s3_requester_pays:
            return PermissionError(
                f"{fact}; check your rights, or set {S3_REQUESTER_PAYS}=1 if the requester pays"
            )
        return OSError(fact)

    def _note_route(self, request: Any, operation_name: str, **_: Any) -> None:
        if operation_name != "GetObject":
            return
        asked = request.context.get("input_params", {})
        signed = _SIGNED_FOR.match(request.headers.get("Authorization", ""))
        url, key = urlsplit(request.url), quote(asked.get("Key", ""))
        if not (signed and key and url.path.endswith(key)) or url.query or request.params:
            return
        known, way = self._routes.get(asked["Bucket"]), (url.path.removesuffix(key), signed[1])
        if known is None or (known.origin.host, *known[1:]) != (url.netloc, *way):
            self._routes[asked["Bucket"]] = _Route(Origin(request.url, self._certificates), *way)

    def _signed(self, route: _Route, target: str) -> dict[str, str]:
        """The headers of Signature Version 4, for a GET without a query."""
        keys = self._credentials.get_frozen_credentials()
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {
            "x-amz-checksum-mode": "ENABLED",
            "x-amz-content-sha256": _EMPTY_BODY,
            "x-amz-date": now,
        }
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


def _modified(found: Any) -> int:
    return modified_stamp(found["LastModified"].timestamp(), found.get("ETag", ""))


def _parse_contents(response_dict: Any, customized_response_dict: Any, **__: Any) -> None:
    """Take a plain page's objects out of boto's hands: its parser is most of a listing's time."""
    head, _, rest = response_dict["body"].decode(errors="replace").partition("<Contents>")
    contents, _, tail = rest.rpartition("</Contents>")
    keys, sizes, times, tags = (column.findall(contents) for column in _COLUMNS)
    if not len(keys) == len(sizes) == len(times) == len(tags) == contents.count("<Contents>") + 1:
        return
    if "<EncodingType>url<" in head + tail:
        keys = [unquote_plus(key) if "%" in key or "+" in key else key for key in keys]
    seconds = {text: datetime.fromisoformat(text).timestamp() for text in set(times)}
    modified = [modified_stamp(seconds[text], tag) for text, tag in zip(times, tags, strict=True)]
    columns = keys, list(map(int, sizes)), modified
    customized_response_dict["Columns"], response_dict["body"] = columns, (head + tail).encode()


def _accept_charges(request: Any, **_: Any) -> None:
    request.headers["x-amz-request-payer"] = "requester"


def _code(error: Any) -> Any:
    return error.response.get("Error", {}).get("Code")


def _status(error: Any) -> Any:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")


class _Upload(PartedUpload):
    def __init__(self, client: S3, bucket: str, key: str) -> None:
        super().__init__(client)
        self._boto, self._where = client.boto, {"Bucket": bucket, "Key": key}
        self._parts: list[dict[str, Any]] = []
        self._mark = {"beam-prep-upload": uuid.uuid4().hex}

    def _put(self, whole: bytearray) -> None:
        self._request(self._boto.put_object, Body=whole)

    def _send(self, part: bytearray) -> None:
        if "UploadId" not in self._where:
            begun = self._request(self._boto.create_multipart_upload, Metadata=self._mark)
            self._where["UploadId"] = begun["UploadId"]
        number = len(self._parts) + 1
        sent = self._request(self._boto.upload_part, Body=part, PartNumber=number)
        self._parts.append({"PartNumber": number, "ETag": sent["ETag"]})

    def _finish(self) -> None:
        parts = {"Parts": self._parts}
        try:
            self._request(self._boto.complete_multipart_upload, MultipartUpload=parts)
        except FileNotFoundError:
            # The upload is gone, as it is if an earlier attempt worked and its answer was lost.
            del self._where["UploadId"]
            found = self._request(self._boto.head_object)["Metadata"]
            if {name.lower(): value for name, value in found.items()} != self._mark:
                raise

    def _request(self, operation: Any, **arguments: Any) -> Any:
        return self._client.request(operation, **self._where, **arguments)

    def _abort(self) -> None:
        if "UploadId" in self._where:
            self._boto.abort_multipart_upload(**self._where)
