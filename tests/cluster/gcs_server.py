"""gcp-storage-emulator with the paged listings that it lacks: gcs_server.py PORT PAGE_SIZE."""

import socketserver
import sys
from http import HTTPStatus

from gcp_storage_emulator import server
from gcp_storage_emulator.exceptions import NotFound
from gcp_storage_emulator.handlers import objects

PAGE = int(sys.argv[2])


def list_page(request, response, storage, *_, **__):
    [prefix], [start] = request.query.get("prefix", [None]), request.query.get("pageToken", ["0"])
    try:
        files, _ = storage.get_file_list(request.params["bucket_name"], prefix)
    except NotFound:
        response.status = HTTPStatus.NOT_FOUND
        return
    end = int(start) + PAGE
    more = {"nextPageToken": str(end)} if end < len(files) else {}
    response.json({"items": files[int(start) : end]} | more)


for _, methods in server.HANDLERS:
    if methods.get(server.GET) is objects.ls:
        methods[server.GET] = list_page
socketserver.TCPServer.request_queue_size = 512
server.create_server("127.0.0.1", int(sys.argv[1]), in_memory=True, default_bucket="data").run()
