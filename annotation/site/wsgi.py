import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotation.site.settings")

application = get_wsgi_application()
# This loads every page's code now, and not in a labeler's request.
reverse("health")
# A full garbage collection would otherwise walk all of that, and stall every thread for tens of milliseconds.
gc.freeze()
gc.set_threshold(10_000)
