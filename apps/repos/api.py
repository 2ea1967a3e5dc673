from apps.orgs.rest import ConfigurationViewSet, OwnedSerializer, ReadViewSet
from apps.repos import selectors, services
from apps.repos.models import PullRequest, Repository


class RepositorySerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = Repository


class RepositoryViewSet(ConfigurationViewSet):
    serializer_class = RepositorySerializer
    rows_for = selectors.repositories_for
    save_with = services.save_repository


class PullRequestSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = PullRequest


class PullRequestViewSet(ReadViewSet):
    serializer_class = PullRequestSerializer
    rows_for = selectors.pull_requests_for
