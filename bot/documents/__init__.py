"""Files that people share become text or a picture for the model, or an error that names the cause."""

from bot.documents.content import MAX_BYTES, Picture, Text, Unreadable
from bot.documents.process import read

__all__ = ["MAX_BYTES", "Picture", "Text", "Unreadable", "read"]
