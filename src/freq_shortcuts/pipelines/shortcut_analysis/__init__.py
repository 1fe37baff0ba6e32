"""The audit: from frequency scores to verdicts."""
