from apps.orgs.adminsite import ConfigurationAdmin, register
from apps.projects import services
from apps.projects.models import Environment, Project, ProjectMember


@register(Project)
class ProjectAdmin(ConfigurationAdmin):
    list_display = ["name", "slug", "org"]
    search_fields = ["name", "slug"]
    save_with = services.save_project


@register(ProjectMember)
class ProjectMemberAdmin(ConfigurationAdmin):
    list_display = ["member", "project", "role", "org"]
    save_with = services.save_project_member
    delete_with = services.remove_project_member


@register(Environment)
class EnvironmentAdmin(ConfigurationAdmin):
    list_display = ["name", "project", "repository", "base_branch", "test_command", "org"]
    operator_fields = ["toolchain", "private_addresses"]
    save_with = services.save_environment
