"""An HTTP server on loopback, whose answers a test writes as a function."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@contextmanager
def serving(answer):
    """Serves what a function of the query returns: a body, or (status, headers, body).

    In both, HOST stands for the server's own address.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers))
            given = answer(dict(parse_qsl(urlsplit(self.path).query)))
            status, headers, body = given if isinstance(given, tuple) else (200, {}, given)
            content = (
                body if isinstance(body, bytes) else json.dumps(body).replace("HOST", server.url).encode()
            )
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value).replace("HOST", server.url))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
