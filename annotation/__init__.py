"""The Stepmark site: one Django app. Imports run ways in → domain → models → rewardmodel."""
