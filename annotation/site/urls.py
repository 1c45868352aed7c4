from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("annotation.api.urls")),
    path("", include("annotation.views.urls")),
]

handler500 = "annotation.api.errors.server_error"
