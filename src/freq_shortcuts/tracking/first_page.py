"""What the first page of an MLflow run says, as the run's results come in."""

from dataclasses import dataclass, field

# The kinds of result, with the one that leads the page first.
_KINDS = ("comparison", "audit", "inspection")
_SHORTENED = "The report among the artifacts has the rest."


@dataclass
class Section:
    """A section is one result's headline, its Markdown, and the Markdown of its figures."""

    headline: str
    text: str
    figures: list[str] = field(default_factory=list)


@dataclass
class FirstPage:
    """A page has a section for each kind of result, above a `footer` about the run itself."""

    footer: str = ""
    sections: dict[str, Section] = field(default_factory=dict)

    def shown(self) -> list[Section]:
        """Return the sections in order. A comparison replaces the audit of the original model."""
        kinds = [kind for kind in _KINDS if kind in self.sections]
        if "comparison" in kinds and "audit" in kinds:
            kinds.remove("audit")
        return [self.sections[kind] for kind in kinds]

    def markdown(self, longest: int) -> str:
        """Return the page in at most `longest` characters, of which the footer may take half."""
        footer = self.footer[: longest // 2]
        sections = self.shown()
        blocks = []
        for section in sections:
            figures = "".join(f"\n\n{figure}" for figure in section.figures)
            room = (longest - len(footer)) // len(sections) - len(figures) - len("\n\n")
            blocks.append(_shortened(section.text, room) + figures)
        return "\n\n".join([*blocks, footer])


def _shortened(text: str, longest: int) -> str:
    """Return the text, or if it is too long, its first whole lines and a sentence that says so."""
    if len(text) <= longest:
        return text
    ending = f"\n\n{_SHORTENED}"
    return text[: longest - len(ending)].rpartition("\n")[0] + ending
