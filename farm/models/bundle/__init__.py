"""Reading and writing model bundles."""

from farm.models.bundle.loading import ModelBundle, load_model
from farm.models.bundle.writing import write_model_bundle

__all__ = ["ModelBundle", "load_model", "write_model_bundle"]
