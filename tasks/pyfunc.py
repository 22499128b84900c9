"""The code of a logged model. MLflow runs this file when it loads one."""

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
        return self.model.embed(list(model_input["image"]))


set_model(Embedder())
