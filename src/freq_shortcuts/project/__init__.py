"""How Kedro runs a study: its parameters, its plan, and its session."""
