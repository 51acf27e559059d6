from driftwatch.cli.options import ConfigFile


def run(config: ConfigFile) -> None:
    """Run the daemon until SIGTERM or Ctrl-C. SIGHUP reloads the config."""
    from driftwatch.cluster.replica import Replica
    from driftwatch.daemon.crew import Alone
    from driftwatch.daemon.process import Process

    Process(
        config,
        lambda settings, courier, url: (
            Replica(settings, courier, url) if settings.cluster else Alone(settings, courier)
        ),
    ).run()
