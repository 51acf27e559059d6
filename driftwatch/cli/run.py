from driftwatch.cli.options import ConfigFile


def run(config: ConfigFile) -> None:
    """Run the daemon until SIGTERM or Ctrl-C. SIGHUP reloads the config."""
    import logging

    from driftwatch.cli.progress import COMPILING, on_compiling
    from driftwatch.cluster.replica import Replica
    from driftwatch.config.models import Config
    from driftwatch.daemon.courier import Courier
    from driftwatch.daemon.placement import Alone, Placement
    from driftwatch.daemon.process import Process
    from driftwatch.outputs.logs import note

    def placement_for(settings: Config, courier: Courier, url: str) -> Placement:
        return Replica(settings, courier, url) if settings.cluster else Alone(settings, courier)

    with on_compiling(lambda: note(logging.INFO, COMPILING)):
        Process(config, placement_for).run()
