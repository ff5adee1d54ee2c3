"""Model cards, filled from the record of a run that every config holds."""

from contrasort.model_cards.card import render_card
from contrasort.model_cards.results import MODEL_ROW, format_scores

__all__ = ["MODEL_ROW", "format_scores", "render_card"]
