from annotation.domain.core.generators import *  # noqa: F403
