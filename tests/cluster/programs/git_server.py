"""`git http-backend` behind TLS, for the repositories in /tmp/git."""

import os
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        cgi = {f"HTTP_{key.upper().replace('-', '_')}": value for key, value in self.headers.items()}
        cgi |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        cgi |= {"GIT_PROJECT_ROOT": "/tmp/git", "GIT_HTTP_EXPORT_ALL": "1"}
        cgi["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], input=body, env=os.environ | cgi, capture_output=True).stdout
        length = len(answer.partition(b"\r\n\r\n")[2])
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n" % length + answer)

    do_POST = do_GET


Path("/tmp/tls.pem").write_text(os.environ["KEY_AND_CERTIFICATE"])
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/tmp/tls.pem")
server = ThreadingHTTPServer(("", 8000), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
