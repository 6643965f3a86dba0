"""A model: the patch network, the slide stage, and the limits of its trust."""

from lobule.model.folder import READY, Model, load_model, save_model

__all__ = ["READY", "Model", "load_model", "save_model"]
