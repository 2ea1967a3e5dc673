from django.contrib.auth.views import LogoutView
from django.urls import path

from apps.console import signin, views

urlpatterns = [
    path("", views.run_list, name="runs"),
    path("runs/<uuid:run_id>/", views.run_page, name="run"),
    path("runs/<uuid:run_id>/version", views.run_version, name="run-version"),
    path("runs/<uuid:run_id>/decide", views.decide, name="run-decide"),
    path("sessions/<uuid:session_id>/", views.session_page, name="session"),
    path("sessions/<uuid:session_id>/mail/", views.mail_page, name="session-mail"),
    path("sign-in/", signin.SignInView.as_view(), name="sign-in"),
    path("sign-in/<slug:token>", signin.follow_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("org", signin.switch_org, name="switch-org"),
]
