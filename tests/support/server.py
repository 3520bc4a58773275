"""A loopback file server that honours ranges, and can be told to fail as real ones do."""

import mimetypes
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote


@contextmanager
def serve(folder, *, ranges=True, break_after=None, errors=(), log=None, lengths=True):
    """Serve the files of `folder` and yield the base URL, which has no trailing slash.

    ranges: whether to honour a Range header.
    break_after: hang up after this many bytes of each body.
    errors: statuses with which to answer the first requests.
    log: a list that gets each request's Range header, or None where it had none.
    lengths: whether to state the length of each body.
    """
    pending = list(errors)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            wanted = self.headers.get("Range")
            if log is not None:
                log.append(wanted)
            path = Path(folder, unquote(self.path).lstrip("/"))
            if pending or not path.is_file():
                self.send_error(pending.pop(0) if pending else 404)
                return
            body = path.read_bytes()
            match = re.fullmatch(r"bytes=(\d+)-", wanted or "") if ranges else None
            start = int(match[1]) if match else 0
            if match and start >= len(body):
                self.send_error(416)
                return
            self.send_response(206 if match else 200)
            if match:
                self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
            kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
            self.send_header("Content-Type", kind)
            if lengths:
                self.send_header("Content-Length", str(len(body) - start))
            self.end_headers()
            with suppress(ConnectionError):  # a client may want the headers alone
                self.wfile.write(body[start:][:break_after])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
