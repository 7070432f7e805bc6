"""An operator for Widgets. Its webhook refuses one that is named "bad", and it keeps a finalizer on the others."""

import json
import os
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
GROUP, NAMESPACE = os.environ["GROUP"], (ACCOUNT / "namespace").read_text()
WIDGETS = f"https://kubernetes.default.svc/apis/{GROUP}/v1/namespaces/{NAMESPACE}/widgets"


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = review.pop("request")
        review["response"] = {"uid": asked["uid"], "allowed": asked["name"] != "bad"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def call(method, url, body=None):
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"}
    headers["Content-Type"] = "application/merge-patch+json"
    request = Request(url, body and json.dumps(body).encode(), headers, method=method)
    return json.load(urlopen(request, timeout=5, context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt")))


def reconcile(meta):
    wanted = None if "deletionTimestamp" in meta else [f"{GROUP}/cleanup"]
    if meta.get("finalizers") != wanted:
        call("PATCH", f"{WIDGETS}/{meta['name']}", {"metadata": {"finalizers": wanted}})


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
server = ThreadingHTTPServer(("", 8000), Webhook)
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
while True:
    with suppress(OSError):
        for widget in call("GET", WIDGETS)["items"]:
            reconcile(widget["metadata"])
    time.sleep(0.5)
