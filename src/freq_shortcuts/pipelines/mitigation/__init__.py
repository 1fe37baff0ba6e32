"""Audit, train with a remedy, audit afresh, and compare."""
