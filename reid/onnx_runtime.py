"""Opening an ONNX file, for a re-ID model or a detector."""

from pathlib import Path
from typing import Any

from reid.cores import usable_cores
from reid.errors import ReidError


def open_session(path: Path) -> Any:
    import onnxruntime

    if not path.is_file():
        raise ReidError(f"{path} does not exist. Check the path.")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = usable_cores()
    # Threads that spin after a run would take the cores from the search that follows it.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no common base.
        raise ReidError(f"{path} is not an ONNX model that can be run: {error}") from error
