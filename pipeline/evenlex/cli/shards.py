"""`evenlex tokenize`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from evenlex.cli.arguments import ConfigFile, Overrides
from evenlex.cli.jobs import SharedDisk, Wait, run_job
from evenlex.cli.runs import stopping_at_once, tuned_config
from evenlex.errors import UserError
from evenlex.process import tune_libraries

if TYPE_CHECKING:
    from evenlex.config import Config
    from evenlex.shards.options import ShardOptions


def tokenize(
    config: ConfigFile,
    to: Annotated[str, Option(metavar="URL", help="The folder to write to, by path or URL.")],
    overrides: Overrides = None,
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="MODEL",
            help="A run, a tokenizer file or a Hub name. By default the config's run.",
        ),
    ] = None,
    format: Annotated[
        Literal["megatron", "datatrove", "parquet"], Option(help="nanotron reads datatrove's.")
    ] = "megatron",
    shard_size: Annotated[
        str, Option("--shard_size", "--shard-size", metavar="SIZE", help="The most text a shard.")
    ] = "256MB",
    eos_token: Annotated[
        str | None,
        Option("--eos_token", "--eos-token", help="End each document with this, not the EOS."),
    ] = None,
    no_eos: Annotated[bool, Option("--no_eos", "--no-eos", help="End them with nothing.")] = False,
    bos: Annotated[bool, Option("--bos", help="Begin each document with the BOS.")] = False,
    bos_token: Annotated[
        str | None, Option("--bos_token", "--bos-token", help="Begin each with this token.")
    ] = None,
    allow_special: Annotated[
        bool, Option("--allow_special", "--allow-special", help="Let text give special tokens.")
    ] = False,
    sample: Annotated[bool, Option("--sample", help="Apply max_bytes and quotas.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace other shards.")] = False,
    address: Annotated[
        str | None, Option(metavar="URL", help="Submit it to this Ray job server.")
    ] = None,
    wait: Wait = True,
    shared_disk: SharedDisk = False,
    bundle: Annotated[bool, Option("--bundle", hidden=True)] = False,  # sent by --address
) -> None:
    """Write a config's corpus as token shards for training a model. Resumes."""
    if no_eos and eos_token is not None:
        raise UserError("--no_eos and --eos_token contradict each other. Give one of them.")
    if bundle:
        tune_libraries(None)
        from evenlex.shards.options import ShardOptions
        from evenlex.submit.bundle import unpack

        loaded, given = unpack(config)
        _write(loaded, ShardOptions(**given))
        return
    loaded = tuned_config(config, overrides)
    from evenlex.shards import checked_options

    options = checked_options(
        loaded,
        to=to,
        model=model,
        format=format,
        shard_size=shard_size,
        eos=not no_eos if eos_token is None else eos_token,
        bos=bos if bos_token is None else bos_token,
        allow_special=allow_special,
        sample=sample,
        overwrite=overwrite,
    )
    if address is None:
        _write(loaded, options)
        return
    from evenlex import storage
    from evenlex.shards.folder import WORK
    from evenlex.submit.bundle import pack, requirements

    # Corpus files that are shipped go to `counts`, and so are removed when the job ends.
    loaded = loaded.model_copy(update={"counts": storage.join(storage.absolute(to), WORK)})
    given = options.model_dump()
    command = ["tokenize", "--to", "-"]  # the URL, which may hold a secret, is in the bundle
    run_job(address, pack(loaded, shared_disk, given), requirements(loaded, given), command, wait)


def _write(config: Config, options: ShardOptions) -> None:
    from evenlex.shards import summarize, write_shards

    with stopping_at_once():
        print(summarize(write_shards(config, options), options.to))


COMMANDS = [tokenize]
