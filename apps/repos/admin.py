from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, register
from apps.repos import services
from apps.repos.models import PullRequest, Repository


@register(Repository)
class RepositoryAdmin(ConfigurationAdmin):
    list_display = ["location", "forge", "project", "org"]
    operator_fields = ["location"]
    save_with = services.save_repository


@register(PullRequest)
class PullRequestAdmin(RecordAdmin):
    list_display = ["title", "branch", "repository", "merge_sha", "created_at"]
