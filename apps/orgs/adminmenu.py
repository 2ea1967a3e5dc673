"""The admin's side bar and front page: every page that a person may open, in groups."""

from dataclasses import dataclass, field
from typing import Any

from django.urls import reverse

# A model's label, or a key of `_PAGES`. A model that is named nowhere goes in one of the last two.
_GROUPS = {
    "People": "orgs.Member orgs.Invitation projects.ProjectMember orgs.User orgs.Org",
    "Sign-in": "orgs.SignInRules orgs.IdentityProvider orgs.LinkedIdentity",
    "Projects": "projects.Project projects.Environment repos.Repository tickets.Tracker",
    "Agents": "agents.AgentCard policy.PolicyRevision swarm.SpawnLimit pools.Pool "
    "pools.Machine "
    "memory.MemorySettings terminal.RecordingPolicy",
    "Models": "profiles.Profile profiles.Tier profiles.Assignment effective-profile "
    "profiles.Provider routing.RoutingPolicy",
    "Spending": "usage profiles.Cap profiles.Pause",
    "Keys and audit": "orgs.ApiKey swarm.SpawnKey orgs.Secret audit.Entry "
    "audit.SigningKey audit.Checkpoint witnesses.CheckpointStore",
    "Integrations": "connect integrations.Connection integrations.Source integrations.Binding "
    "integrations.Identity integrations.Delivery",
}
_PAGES = {
    "connect": "Connect a service",
    "effective-profile": "Effective profile",
    "usage": "Usage",
}
_RENAMED = {"audit.Entry": "Audit chain", "policy.PolicyRevision": "Policies"}


@dataclass(frozen=True)
class Link:
    name: str
    url: str
    is_current: bool


@dataclass(frozen=True)
class Group:
    name: str
    links: list[Link] = field(default_factory=list)
    folds: bool = False

    @property
    def is_open(self) -> bool:
        return not self.folds or any(link.is_current for link in self.links)


def menu(apps: list[dict[str, Any]], path: str) -> list[Group]:
    """`apps` is Django's list of the models that this person may see."""

    def link(name: str, url: str) -> Link:
        return Link(name, url, path.startswith(url))

    models = {each["model"]._meta.label: each for app in apps for each in app["models"]}
    links = {label: link(each["name"], each["admin_url"]) for label, each in models.items()}
    links |= {route: link(name, reverse(route)) for route, name in _PAGES.items()}
    links |= {label: link(name, links[label].url) for label, name in _RENAMED.items()}
    groups = [
        Group(name, [links.pop(key) for key in keys.split() if key in links])
        for name, keys in _GROUPS.items()
    ]
    settings, records = Group("Other settings"), Group("Records", folds=True)
    for label in sorted(links, key=lambda label: links[label].name):
        (settings if models[label]["perms"]["change"] else records).links.append(links[label])
    return [group for group in (*groups, settings, records) if group.links]
