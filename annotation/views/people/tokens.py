"""A user's API tokens."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.people import tokens
from annotation.models import User
from annotation.views.access import FORM, signed_in


@signed_in(FORM)
def index(request: HttpRequest, user: User) -> HttpResponse:
    if key := request.POST.get("revoke"):
        tokens.revoke(user, key)
        messages.success(request, "The token is revoked.")
        return redirect("tokens")
    made = tokens.new(user) if "new" in request.POST else None
    return render(request, "people/accounts/tokens.html", {"made": made, "tokens": tokens.of(user)})
