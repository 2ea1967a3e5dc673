from celery import shared_task

from apps.terminal.recordings import delete_expired_recordings


@shared_task(name="terminal.expire_recordings")
def expire_recordings() -> None:
    delete_expired_recordings()
