"""With this folder on PYTHONPATH, Python logs the hosts it turns to, and reaches only loopback."""

import os
import sys
from pathlib import Path


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    with Path(os.environ["HOSTS_LOG"]).open("a") as log:
        log.write(f"{host}\n")
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise OSError(f"{host} is not loopback")


sys.addaudithook(watch)
