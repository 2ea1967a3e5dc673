from apps.console import signin
from apps.console.pages import runs, sessions

urlpatterns = [
    *runs.urlpatterns,
    *sessions.urlpatterns,
    *signin.urlpatterns,
]
