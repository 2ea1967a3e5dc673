from apps.console import signin
from apps.console.pages import lists, runs, sessions

urlpatterns = [
    *lists.urlpatterns,
    *runs.urlpatterns,
    *sessions.urlpatterns,
    *signin.urlpatterns,
]
