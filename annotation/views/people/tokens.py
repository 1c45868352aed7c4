"""A user's API tokens."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from annotation.domain.people import tokens
from annotation.models import User
from annotation.views.access import FORM, signed_in
from annotation.views.resending import secret_to_show, show_once


@signed_in(FORM)
def index(request: HttpRequest, user: User) -> HttpResponse:
    if key := request.POST.get("revoke"):
        tokens.revoke(user, key)
        messages.success(request, "The token is revoked.")
        return redirect("tokens")
    if "new" in request.POST:
        return show_once(request, reverse("tokens"), tokens.new(user))
    made = secret_to_show(request)
    return render(request, "people/accounts/tokens.html", {"made": made, "tokens": tokens.of(user)})
