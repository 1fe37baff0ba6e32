"""The paper's claims and its open questions, measured on accurate models."""
