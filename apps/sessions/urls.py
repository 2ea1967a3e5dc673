from django.urls import path, re_path

from apps.runner.protocol import AGENT_ROUTES, RUNNER_ROUTES
from apps.sessions import views

urlpatterns = [
    path(f"{RUNNER_ROUTES.lstrip('/')}/bundle", views.bundle),
    path(f"{RUNNER_ROUTES.lstrip('/')}/objects", views.objects),
    path(f"{RUNNER_ROUTES.lstrip('/')}/salvage", views.salvaged),
    re_path(f"^{AGENT_ROUTES.lstrip('/')}/", views.anything_else),
]
