"""Process reward models and the data around them, as a plain library.

Nothing here knows of Django, and only `rewardmodel.network` imports torch.
"""
