from django.apps import AppConfig


class PoolsConfig(AppConfig):
    name = "apps.pools"

    def ready(self) -> None:
        from apps.pools.contract import providers
        from apps.pools.daemons import DaemonProvider
        from apps.pools.docker import DockerProvider
        from apps.pools.kubernetes import KubernetesProvider
        from apps.pools.local import BubblewrapProvider, UnsandboxedProvider

        providers.register("bubblewrap", BubblewrapProvider())
        providers.register("unsandboxed", UnsandboxedProvider())
        providers.register("daemon", DaemonProvider())
        providers.register("docker", DockerProvider())
        providers.register("kubernetes", KubernetesProvider())
