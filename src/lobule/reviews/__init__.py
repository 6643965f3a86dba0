"""What readers said of slides, lesions and cases, and whether they said it blind."""

from lobule.reviews.database import Reviews
from lobule.reviews.history import ANSWERS, Answer, History, Review, current, reader_key

__all__ = ["ANSWERS", "Answer", "History", "Review", "Reviews", "current", "reader_key"]
