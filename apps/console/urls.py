from apps.console import signin
from apps.console.pages import invitations, lists, runs, sessions

urlpatterns = [
    *invitations.urlpatterns,
    *lists.urlpatterns,
    *runs.urlpatterns,
    *sessions.urlpatterns,
    *signin.urlpatterns,
]
