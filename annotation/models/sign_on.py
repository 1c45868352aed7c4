from django.db import models

from annotation.models.projects import User


class Identity(models.Model):
    """An account at an OpenID provider that signs in as a user. An e-mail address is never the key."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)
    # Only to show. Empty unless the provider has verified it.
    email = models.CharField(max_length=254, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_an_identity")]

    def __str__(self) -> str:
        return self.email or self.subject
