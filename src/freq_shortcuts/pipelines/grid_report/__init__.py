"""The report that compares a grid's cells. The session runs the cells first."""
