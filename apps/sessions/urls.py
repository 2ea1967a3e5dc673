from django.urls import path, re_path

from apps.runner.protocol import AGENT_ROUTES, RUNNER_ROUTES
from apps.sessions import views

_runner, _agent = RUNNER_ROUTES.lstrip("/"), AGENT_ROUTES.lstrip("/")

urlpatterns = [
    path(f"{_runner}/sync", views.sync),
    path(f"{_runner}/rulings", views.runner_ruling),
    path(f"{_runner}/bundle", views.bundle),
    path(f"{_runner}/report", views.report),
    path(f"{_agent}/rulings", views.agent_ruling),
    re_path(f"^{_agent}/", views.anything_else),
]
