"""How well a model does on slides whose diagnosis is known."""

from lobule.evaluation.evaluating import evaluate
from lobule.evaluation.records import Evaluation
from lobule.evaluation.stored import read_evaluation
from lobule.evaluation.validation import write_validation

__all__ = ["Evaluation", "evaluate", "read_evaluation", "write_validation"]
