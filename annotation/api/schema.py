"""The OpenAPI schema, and a browser for it that loads nothing from elsewhere."""

from csp.decorators import csp_update
from drf_spectacular.contrib.knox_auth_token import KnoxTokenScheme
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

document = SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer2, OpenApiJsonRenderer])
browser = csp_update({"img-src": ["'self'", "data:"]})(
    SpectacularSwaggerSplitView.as_view(url_name="api-schema", template_name="api.html")
)


class TokenScheme(KnoxTokenScheme):
    """Tells the OpenAPI schema how tokens are sent. Defining the class registers it."""

    target_class = "annotation.api.authentication.TokenAuthentication"
