"""Signing in, joining by invitation, and passwords. None of it needs a mail server."""

from typing import Any, cast

from django.contrib import messages
from django.contrib.auth import login, views
from django.contrib.messages.views import SuccessMessageMixin
from django.db import DatabaseError, connection, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from annotation.domain.core import disk
from annotation.domain.people import passwords, team
from annotation.forms.people import JoinForm
from annotation.models import User
from annotation.models.sessions import BACKEND
from annotation.views.access import FORM, posted

sign_in = views.LoginView.as_view(template_name="people/accounts/sign_in.html")
sign_out = views.LogoutView.as_view()


class ChangePassword(SuccessMessageMixin, views.PasswordChangeView):
    template_name = "people/accounts/password.html"
    success_url = reverse_lazy("projects")
    success_message = "Your password is changed."


class ResetPassword(views.PasswordResetConfirmView):
    template_name = "people/accounts/password.html"
    success_url = reverse_lazy("start")
    token_generator = passwords.links
    post_reset_login = True
    post_reset_login_backend = BACKEND

    @transaction.atomic
    def form_valid(self, form: Any) -> HttpResponse:
        passwords.after_reset(form.user, form.user)
        return super().form_valid(form)


@never_cache
@require_http_methods(FORM)
def join(request: HttpRequest, token: str) -> HttpResponse:
    # The invitation is the only address that many labelers keep.
    if request.user.is_authenticated and (joined := team.joined_with(token, request.user)):
        return redirect("home", joined.project.slug)
    invitation = team.invitation(token)
    form = None if request.user.is_authenticated else JoinForm(posted(request))
    if request.method == "POST" and (form is None or form.is_valid()):
        member = team.accept(token, form.save(commit=False) if form else cast(User, request.user))
        if form:
            login(request, member.user, BACKEND)
        messages.success(request, f"Welcome to {member.project}.")
        return redirect("home", member.project.slug)
    return render(request, "people/accounts/join.html", {"invitation": invitation, "form": form})


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    if disk.is_full():
        return JsonResponse({"status": "disk full"}, status=503)
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return JsonResponse({"status": "no database"}, status=503)
    return JsonResponse({"status": "ok"})
