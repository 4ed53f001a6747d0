"""`evenlex submit`, `status`, `logs` and `stop`."""

from typing import TYPE_CHECKING, Annotated

import typer

from evenlex import progress
from evenlex.cli.arguments import ConfigFile, Overrides, Overwrite

if TYPE_CHECKING:
    from evenlex.submit import JobServer

DEFAULT_ADDRESS = "http://127.0.0.1:8265"

Address = Annotated[
    str,
    typer.Option(
        metavar="URL",
        envvar=["RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"],
        help="The Ray job server, which is the cluster's dashboard.",
    ),
]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="The id that `submit` printed.")]
Wait = Annotated[bool, typer.Option(help="Show a submitted job's log until it ends.")]
SharedDisk = Annotated[
    bool, typer.Option("--shared-disk", help="Every node sees this machine's paths: ship none.")
]


def _server(address: str) -> JobServer:
    from evenlex.submit import JobServer

    return JobServer(address)


def _follow(server: JobServer, job: str, to_stderr: bool) -> None:
    try:
        for text in server.follow(job):
            typer.echo(text, nl=False, err=to_stderr)
    except KeyboardInterrupt:
        progress.note(f"\nThe job goes on. To end it: evenlex stop {job} --address {server.name}")
        raise typer.Exit(130) from None


def run_job(address: str, bundle: bytes, needed: list[str], command: list[str], wait: bool) -> None:
    """Submit a job and print its id. With `wait`, show its log, and fail if it does."""
    server = _server(address)
    job = server.submit(bundle, needed, command)
    typer.echo(job)
    if wait:
        _follow(server, job, to_stderr=True)
        if (state := server.state(job)).exit_status:
            progress.note(f"{job} {state}")
            raise typer.Exit(state.exit_status)


def submit(
    config: ConfigFile,
    overrides: Overrides = None,
    address: Address = DEFAULT_ADDRESS,
    wait: Wait = True,
    overwrite: Overwrite = False,
    shared_disk: SharedDisk = False,
) -> None:
    """Run a config as a job on a Ray cluster, and print the job's id."""
    from evenlex.config.load import load_config

    loaded = load_config(config, overrides or ())
    from evenlex.submit.bundle import pack, requirements

    command = ["train", *["--overwrite"] * overwrite]
    run_job(address, pack(loaded, shared_disk), requirements(loaded), command, wait)


def status(job: JobId, address: Address = DEFAULT_ADDRESS) -> None:
    """Say whether a job is pending, running, succeeded, failed or stopped."""
    typer.echo(_server(address).state(job))


def logs(
    job: JobId,
    address: Address = DEFAULT_ADDRESS,
    follow: Annotated[bool, typer.Option("--follow", help="Go on until the job ends.")] = False,
) -> None:
    """Print a job's log."""
    if follow:
        _follow(_server(address), job, to_stderr=False)
    else:
        typer.echo(_server(address).logs(job), nl=False)


def stop(job: JobId, address: Address = DEFAULT_ADDRESS) -> None:
    """Stop a job. Submitting its config again resumes it."""
    typer.echo(_server(address).stop(job))


COMMANDS = [submit, status, logs, stop]
