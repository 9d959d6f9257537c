"""A scriptable web site on loopback that records its requests. It also serves as an HTTP proxy.

with Site() as site:
    url = site.add("/page", "<h1>Hello</h1>")
    site.redirect("/old", url)
    site.handle("/slow", lambda connection: connection.drip(b"x", every=0.05))
"""

import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict
    """With names in lower case."""


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        headers = {name.lower(): value for name, value in self.headers.items()}
        site.requests.append(Request(self.command, self.path, headers))
        handler = site.routes.get(self.path) or site.routes.get(self.path.partition("?")[0])
        if handler:
            handler(self)
        else:
            self.reply(b"No such page", status=404)

    do_CONNECT = do_GET

    def start(self, status=200, content_type="text/html", headers=None):
        """Send the head alone. With no `Content-Length`, the body ends when the handler returns."""
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **(headers or {})}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.close_connection = "Content-Length" not in (headers or {})

    def reply(self, body, status=200, content_type="text/html", headers=None):
        body = body.encode() if isinstance(body, str) else body
        self.start(status, content_type, {"Content-Length": str(len(body)), **(headers or {})})
        self.wfile.write(body)

    def drip(self, piece, every):
        """Send a body that never ends."""
        self.start()
        while not self.server.site.closing.wait(every):
            self.wfile.write(piece)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def finish_request(self, request, client_address):
        # Clients hang up and reject certificates on purpose.
        with suppress(OSError):
            if self.site.tls:
                with self.site.tls.wrap_socket(request, server_side=True) as secured:
                    super().finish_request(secured, client_address)
            else:
                super().finish_request(request, client_address)


class Site:
    """`tls` is a server-side `ssl.SSLContext`. To act as a proxy, give whole URLs as paths."""

    def __init__(self, tls=None):
        self.tls = tls
        self.routes = {}
        self.requests = []
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), Connection)
        self._server.site = self
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        """The value for `fetch_private_hosts`."""

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, path="/", name="127.0.0.1"):
        return f"{'https' if self.tls else 'http'}://{name}:{self.port}{path}"

    def handle(self, path, handler):
        """Answer `path` with `handler(connection)`, on a thread of its own. Returns the URL."""
        self.routes[path] = handler
        return self.url(path) if path.startswith("/") else path

    def add(self, path, body, *, status=200, content_type="text/html", headers=None):
        return self.handle(path, lambda connection: connection.reply(body, status, content_type, headers))

    def redirect(self, path, location, status=302):
        return self.add(path, b"", status=status, headers={"Location": location})
