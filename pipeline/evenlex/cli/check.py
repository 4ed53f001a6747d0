"""`evenlex check`."""

from evenlex.cli.arguments import ConfigFile, Overrides
from evenlex.cli.train import stopping_at_once


def check(config: ConfigFile, overrides: Overrides = None) -> None:
    """Look a config's inputs over on a sample, without training."""
    from evenlex.config.load import load_config

    loaded = load_config(config, overrides or ())
    from evenlex.check.survey import survey

    with stopping_at_once():
        print(survey(loaded))


COMMANDS = [check]
