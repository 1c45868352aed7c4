"""A model at work: as a reward in reinforcement learning, behind a server, or on someone else's."""
