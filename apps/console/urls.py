from apps.console import signin
from apps.console.pages import (
    canvas,
    fleet,
    inbox,
    invitations,
    lists,
    paths,
    phones,
    replays,
    runs,
    sessions,
    swarm,
    tickets,
    workflows,
)

urlpatterns = [
    *canvas.urlpatterns,
    *fleet.urlpatterns,
    *inbox.urlpatterns,
    *invitations.urlpatterns,
    *lists.urlpatterns,
    *paths.urlpatterns,
    *phones.urlpatterns,
    *replays.urlpatterns,
    *runs.urlpatterns,
    *sessions.urlpatterns,
    *swarm.urlpatterns,
    *signin.urlpatterns,
    *tickets.urlpatterns,
    *workflows.urlpatterns,
]
