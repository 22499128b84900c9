"""Person re-identification. The public Python interface is `reid.api`."""

import os
import sys

from reid.cores import usable_cores

# A tool that holds pictures of people does not phone home. Each library reads its switch when it is
# imported, so they are set before anything else.
for name, value in {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DVC_NO_ANALYTICS": "1",
}.items():
    os.environ.setdefault(name, value)

# Numba heeds neither OMP_NUM_THREADS nor a container's quota. Its first kernel would also put torch
# on all of the machine's cores, because the two share OpenMP. Once imported, it refuses a change.
if "numba" not in sys.modules:
    os.environ.setdefault("NUMBA_NUM_THREADS", str(usable_cores()))
