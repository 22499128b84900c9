"""The code of a logged model. MLflow runs this file when it loads one."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext


class Embedder(PythonModel):
    """Takes a data frame whose column `image` holds encoded files, and returns their embeddings."""

    def load_context(self, context: PythonModelContext) -> None:
        from reid.models import open_model

        self.model = open_model(Path(context.artifacts["model"]))

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None
    ) -> Any:
        # MLflow's server decodes base64 in a data frame, but not in `inputs` or `instances`.
        files = [base64.b64decode(x) if x.isascii() else x for x in model_input["image"]]
        return self.model.embed(files)


set_model(Embedder())
