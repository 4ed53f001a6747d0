"""The HTTP server behind the stand-ins."""

from http.server import ThreadingHTTPServer


class Listener(ThreadingHTTPServer):
    request_queue_size = 128  # workers connect many at a time
