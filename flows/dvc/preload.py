"""What the workers' server imports, so that no worker has to."""

import gc
import importlib

import numba

MODULES = (
    "reid.flows.dvc.in_process",
    "reid.flows.dvc.planning",
    "reid.tasks.evaluate",
    "reid.tasks.extract",
    "reid.tasks.learn",
    "reid.tasks.report",
    "reid.tasks.train",
    "dvc.repo.index",
    "dvc.repo.reproduce",
    "dulwich.porcelain",
    "git",
    "pygit2",
    "scmrepo.git",
    "sqlalchemy.dialects.sqlite",
    "matplotlib.backends.backend_agg",
    "mlflow.pyfunc",
    "mlflow.tracing.provider",
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
)

# These imports make millions of objects that all stay alive, so looking for garbage there is waste.
gc.disable()
for module in MODULES:
    importlib.import_module(module)
numba.njit(lambda: 0)()  # Its first call loads what all compiled functions share.
gc.freeze()
gc.enable()
