"""With this folder on PYTHONPATH, `reid` commands and spawned workers run through `server.py`.

This process then only stands in for the one that does the work, and ends as that one does.
"""

import json
import os
import socket
import sys
from pathlib import Path

command = sys.orig_argv[1:]
is_reid = bool(command) and Path(command[0]).name == "reid"
# Ours have a safe path. The process that Prefect spawns for a scheduled run must stay its child.
is_our_worker = "--multiprocessing-fork" in command and sys.flags.safe_path
if is_reid or is_our_worker:
    files = [int(file.name) for file in Path("/proc/self/fd").iterdir() if file.is_symlink()]
    request = {
        "arguments": sys.argv,
        "code": command[command.index("-c") + 1] if sys.argv[0] == "-c" else None,
        "environment": dict(os.environ),
        "folder": str(Path.cwd()),
        "files": files,
        "umask": os.umask(0),
    }
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.connect(os.environ["WARM_SERVER"])
        socket.send_fds(server, [json.dumps(request).encode()], files)
        os._exit(int(server.recv(16)))
