from apps.console import signin
from apps.console.pages import (
    fleet,
    inbox,
    invitations,
    lists,
    phones,
    replays,
    runs,
    sessions,
    swarm,
    tickets,
)

urlpatterns = [
    *fleet.urlpatterns,
    *inbox.urlpatterns,
    *invitations.urlpatterns,
    *lists.urlpatterns,
    *phones.urlpatterns,
    *replays.urlpatterns,
    *runs.urlpatterns,
    *sessions.urlpatterns,
    *swarm.urlpatterns,
    *signin.urlpatterns,
    *tickets.urlpatterns,
]
