"""A model folder in MLflow: a pyfunc from code, with safetensors and a copy of the library."""

import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.types import ColSpec, Schema

from reid.models.card import CARD, ModelCard
from reid.settings.user_code import names_a_function, source_of
from reid.tracking.runs import Run

MODEL, MODEL_DIGEST = "reid.model", "reid.model.digest"
LIBRARY = Path(__file__).parents[1]
REQUIREMENTS = "mlflow numpy pandas pillow pydantic safetensors scipy numba timm torch torchvision"
ONNX_REQUIREMENTS = "mlflow numpy pandas pillow pydantic scipy onnxruntime"


def log_model(run: Run, folder: Path) -> str:
    """Returns the logged model's URI. A run that holds these weights already is left as it is."""
    card, tags = ModelCard.read(folder), run.tags
    # Registering the model later also looks it up in MLflow's global store.
    mlflow.set_tracking_uri(run.store.uri)
    if tags.get(MODEL_DIGEST) == card.digest:
        return tags[MODEL]
    needed = ONNX_REQUIREMENTS if card.kind == "onnx" else REQUIREMENTS
    info = run.store.client.get_run(run.id).info
    # An input example would put a picture of somebody in the store.
    warnings.filterwarnings("ignore", ".*input example was not provided")
    with tempfile.TemporaryDirectory() as scratch, mlflow.start_run(run.id):
        first_trial, library = Path(scratch, "model"), Path(scratch, "reid")
        shutil.copytree(folder, first_trial, ignore=shutil.ignore_patterns("trial-*"))
        shutil.copytree(LIBRARY, library, ignore=shutil.ignore_patterns("__pycache__"))
        logged = mlflow.pyfunc.log_model(
            name=folder.name,
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": str(first_trial)},
            code_paths=[str(library), *map(str, _own_code(folder))],
            signature=mlflow.models.ModelSignature(inputs=Schema([ColSpec("binary", "image")])),
            pip_requirements=[f"{n}=={version(n).split('+')[0]}" for n in needed.split()],
        )
        mlflow.set_tags({MODEL: logged.model_uri, MODEL_DIGEST: card.digest})
    if info.end_time:  # Leaving `start_run` has ended the run anew, just now.
        run.store.client.set_terminated(run.id, end_time=info.end_time)
    return str(logged.model_uri)


def _own_code(folder: Path) -> set[Path]:
    """The source of each function of the user's that the model needs."""
    cards = [ModelCard.read(file.parent) for file in folder.rglob(CARD)]
    names = [card.settings.get(part, "") for card in cards for part in ("backbone", "pooling")]
    return {source_of(name) for name in names if names_a_function(name)}
