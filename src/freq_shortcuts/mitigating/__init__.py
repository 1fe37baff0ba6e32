"""From an audit to a model without its shortcuts."""
