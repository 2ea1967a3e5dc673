"""Only an installation that keeps recordings in a bucket imports this, and with it boto3."""

from botocore.config import Config
from storages.backends.s3 import S3Storage


class BucketStorage(S3Storage):
    """It gives up soon, since a runner sends its part again."""

    use_threads = False
    client_config = Config(
        connect_timeout=3,
        read_timeout=10,
        retries={"total_max_attempts": 2},
        # Not every S3-compatible server takes the checksums that boto3 otherwise adds.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
