"""How well a model does on slides whose diagnosis is known."""

from lobule.evaluation.evaluating import evaluate
from lobule.evaluation.validation import write_validation

__all__ = ["evaluate", "write_validation"]
