"""The release, which is part of every fingerprint of a stored result."""

VERSION = "0.1.0"
