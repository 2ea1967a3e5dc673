from django.urls import path

from apps.integrations import pages, views
from apps.integrations.linear import views as linear

urlpatterns = [
    path("admin/connect/", pages.connect_page, name="connect"),
    path("admin/connect/<uuid:connection_id>/", pages.connection_page, name="connection"),
    path("hooks/<uuid:connection_id>/", views.hook, name="hook"),
    path("oauth/linear/callback/", linear.callback, name="linear-callback"),
]
