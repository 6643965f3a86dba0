"""The worklist and the slide viewer, in a browser, and the reviews that readers give there."""

from lobule.viewer.export import Export, export_reviews
from lobule.viewer.server import view

__all__ = ["Export", "export_reviews", "view"]
