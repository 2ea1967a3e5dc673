from django.urls import path

from apps.integrations import views

urlpatterns = [
    path("hooks/<uuid:connection_id>/", views.hook, name="hook"),
]
