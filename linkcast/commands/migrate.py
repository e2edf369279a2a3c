from linkcast.commands import Config, prepare


def command(config: Config = None) -> None:
    """Bring the database's schema up to date. Every other command does this too."""
    from linkcast.connect import connect

    with connect(prepare(config)):
        print("The schema is up to date.")
