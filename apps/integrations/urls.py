from django.urls import path

from apps.integrations import views
from apps.integrations.linear import views as linear

urlpatterns = [
    path("hooks/<uuid:connection_id>/", views.hook, name="hook"),
    path("oauth/linear/callback/", linear.callback, name="linear-callback"),
]
