"""A kind of cue from outside the package: a bright corner."""

from dataclasses import dataclass

import freq_shortcuts as fs


@dataclass(frozen=True)
class Corner(fs.Cue):
    row: int
    column: int

    def describe(self):
        return f"the square at row {self.row}, column {self.column}"

    def _square(self, images):
        return images[..., self.row : self.row + 2, self.column : self.column + 2]

    def measure(self, images):
        return self._square(images).mean((1, 2, 3))

    def take_off(self, images):
        edited = images.clone()
        self._square(edited).zero_()
        return edited

    def controls(self, sample, seed):
        return [fs.Control("elsewhere", Corner(self.row + 5, self.column + 5))]


def find_corner(sample, means):
    return [fs.Candidate(Corner(0, 0))]
