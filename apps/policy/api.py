from apps.orgs.rest import OwnedSerializer, RevisionViewSet
from apps.policy import selectors, services
from apps.policy.models import PolicyRevision


class PolicyRevisionSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = PolicyRevision


class PolicyViewSet(RevisionViewSet):
    serializer_class = PolicyRevisionSerializer
    rows_for = selectors.revisions_for
    save_with = services.publish_policy
