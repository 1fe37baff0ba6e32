"""The three questions about each class: its gap, the images it loses, and those it draws in."""
