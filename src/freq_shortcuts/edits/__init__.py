"""Signatures, which measure how images were made, and edits, which make them as others were."""
