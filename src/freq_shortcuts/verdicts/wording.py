"""Verdicts in plain words."""

from collections.abc import Mapping
from typing import Any


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def sentence(row: Mapping[Any, Any]) -> str:
    """One sentence for a row of the verdict table."""
    cue, reason = row["cue"], row["reason"]
    opening = cue[:1].upper() + cue[1:]
    loses = f"recall falls from {row['tpr_clean']:.0%} to {row['tpr_removed']:.0%} without it"
    draws = f"pasted into other images, it makes {row['fpr_pasted']:.0%} of them this class"
    also = "; it is also the model's fallback for nearly empty images" * row["is_fallback"]
    if row["verdict"] == "fallback":
        return (
            f"This class is the model's fallback: it is the answer for {row['fallback_rate']:.0%} "
            "of nearly empty images, whatever the mask."
        )
    if row["verdict"] == "none":
        return (
            f"No shortcut found: beyond its controls, removing the likeliest cue ({cue}) costs "
            f"at most {max(row['removal_effect_high'], 0):.0%} of the class."
        )
    return {
        "both": f"The class depends on {cue}: {loses}, and {draws}{also}.",
        "depends": f"The class depends on {cue}: {loses}{also}.",
        "draws_in": f"{opening} draws other classes in: {draws}{also}.",
        "few_images": (
            f"{row['n_images']} held-out images are too few to judge by; 50 images of this class "
            "would settle it."
        ),
        "unknown_class": (
            f"The model doesn't know this class or this task (recall {row['tpr_clean']:.0%}); "
            "check the class mapping and the preprocessing, or train further."
        ),
        "undecided": (
            f"{opening} may matter ({loses}), but {row['n_images']} held-out images can't "
            f"confirm it; about {4 * row['n_images']} would settle it{also}."
        ),
    }[reason]
