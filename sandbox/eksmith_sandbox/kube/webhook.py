"""The HTTP server that the API server asks who a caller is and what they may do."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .access import Access


class Webhook(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, access: Access) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.access = access
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.2,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Webhook
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        access = self.server.access
        answer = access.authenticate if self.path.startswith("/authenticate") else access.authorize
        body = json.dumps(
            {"apiVersion": review["apiVersion"], "kind": review["kind"], "status": answer(review["spec"])}
        ).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
