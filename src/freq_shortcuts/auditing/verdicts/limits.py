"""The fixed limits of the verdict and the gate. The tuned ones are in `thresholds`."""

VERDICTS = ("shortcut", "inconclusive", "none")  # by urgency
FEWEST_UNITS = 10  # rated groups of a class; with fewer, an interval spans over half of all rates
FEWEST_CROSSED = 5  # groups of a class from other sources; 0 of 5 is the least that is a sure fall
STANDS_OUT = 3.0  # a gap; a class with a smaller one gets only one edit
A_REAL_FALL = 0.15  # of a class's rate, where it is measured and not estimated
MOST_ANSWERS = 0.5  # if an edit changes so many, the class is never cleared by its edits
MOST_OF_THE_GAP = 0.5  # an edit that leaves more has failed
EXPLAINS_THE_GAP = 0.8  # of the squared distance between two sides, which a named trace closes
SUGGESTS_A_TRACE = 0.6  # of that distance; no clean class of the real benchmark gets so far
UNNAMED = ("spectrum", "tone")  # the causes that a subject may have too
PROCESSING = ("jpeg", "blur", "sharpening", "noise", "resampling")  # and those that it can't


def near_chance(accuracy: float, classes: int) -> bool:
    """Return whether a balanced accuracy is too low for the model to be said to know the task."""
    chance = 1 / classes
    return accuracy < chance + min(0.2 * (1 - chance), 2 * chance)
