"""Real shared servers on loopback: PostgreSQL, S3 from SeaweedFS, MLflow on both, and Prefect.

`python -m tests.servers` starts them and prints the variables that point a workspace to them. It
needs the `shared` extra, and PostgreSQL's `initdb` and SeaweedFS's `weed` on the PATH.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.workspaces import environment, free_port, wait_until

HOST, BUCKET = "127.0.0.1", "reid"


@contextmanager
def server(command, port, log, variables=None, **options):
    with log.open("w") as output:
        process = psutil.Popen(
            [*map(str, command)],
            env=environment(**variables or {}),
            cwd=log.parent,
            stdout=output,
            stderr=output,
            **options,
        )

    def answers():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    try:
        wait_until(answers)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def postgres(folder, port):
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    (data := folder / "postgres").mkdir()
    if user:
        folder.chmod(0o711)
        shutil.chown(data, user)
    initdb = ["initdb", "--auth=trust", "--username=reid", data]
    subprocess.run(initdb, cwd=folder, user=user, check=True, capture_output=True)
    command = ["postgres", "-D", data, "-h", HOST, "-p", port, "-k", data]
    return server(command, port, folder / "postgres.log", user=user)


def seaweed(folder, port, keys):
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    options = {
        **ports,
        "s3.port": port,
        "s3.port.iceberg": 0,
        "s3": "true",
        "ip": HOST,
        "ip.bind": HOST,
        "dir": folder,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
    }
    command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
    return server(command, port, folder / "weed.log", keys)


@contextmanager
def shared_servers():
    """Yields the variables that a client needs."""
    database, s3, mlflow, prefect = (free_port() for _ in range(4))
    keys = {
        "AWS_ACCESS_KEY_ID": "reid",
        "AWS_SECRET_ACCESS_KEY": os.urandom(16).hex(),
        "AWS_ENDPOINT_URL": f"http://{HOST}:{s3}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(postgres(folder, database))
        stack.enter_context(seaweed(folder, s3, keys))
        s3_client(keys).create_bucket(Bucket=BUCKET)

        command = [
            sys.executable,
            "-m",
            "mlflow",
            "server",
            "--host",
            HOST,
            "--port",
            mlflow,
            "--backend-store-uri",
            f"postgresql+psycopg2://reid@{HOST}:{database}/postgres",
            "--artifacts-destination",
            f"s3://{BUCKET}/mlflow",
            "--workers",
            1,
        ]
        quiet = {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "DO_NOT_TRACK": "1",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "PREFECT_HOME": str(folder / "prefect"),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        }
        stack.enter_context(server(command, mlflow, folder / "mlflow.log", keys | quiet))
        command = [sys.executable, "-m", "prefect", "server", "start", "--host", HOST, "--port"]
        stack.enter_context(server([*command, prefect], prefect, folder / "prefect.log", quiet))
        yield keys | {
            "MLFLOW_TRACKING_URI": f"http://{HOST}:{mlflow}",
            "PREFECT_API_URL": f"http://{HOST}:{prefect}/api",
            "DO_NOT_TRACK": "1",
        }


def s3_client(variables):
    import boto3

    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    session = boto3.Session(*map(variables.get, names), region_name="us-east-1")
    return session.client("s3", endpoint_url=variables["AWS_ENDPOINT_URL"])


if __name__ == "__main__":
    with shared_servers() as variables, suppress(KeyboardInterrupt):
        print("\n".join(f"export {name}={value}" for name, value in variables.items()), flush=True)
        threading.Event().wait()
