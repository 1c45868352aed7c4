"""Version 2 of the splitter's rules."""

from rewardmodel.text.cuts import version_1


class Passage(version_1.Passage):
    pass
