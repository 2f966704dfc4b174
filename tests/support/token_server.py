"""An OAuth token endpoint. Its tokens are unsigned, which Kafka's default validator takes."""

import json
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs


def token(scope):
    claims = {"sub": "u", "scope": scope, "exp": time.time() + 600}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


@contextmanager
def issuing_tokens(client, secret):
    """Gives the endpoint's URL."""
    login = f"Basic {b64encode(f'{client}:{secret}'.encode()).decode()}"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            is_known = self.headers["Authorization"] == login
            if not is_known or form["grant_type"] != ["client_credentials"]:
                return self.send_error(401)
            self.send_response(200)
            self.end_headers()
            grant = {"access_token": token(form["scope"][0]), "expires_in": 600}
            return self.wfile.write(json.dumps(grant).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()
