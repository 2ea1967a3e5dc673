from apps.console import signin
from apps.console.pages import inbox, invitations, lists, phones, replays, runs, sessions, swarm

urlpatterns = [
    *inbox.urlpatterns,
    *invitations.urlpatterns,
    *lists.urlpatterns,
    *phones.urlpatterns,
    *replays.urlpatterns,
    *runs.urlpatterns,
    *sessions.urlpatterns,
    *swarm.urlpatterns,
    *signin.urlpatterns,
]
