"""The paper's experiments beside the audit: filtered test sets, and what a grid compares."""
