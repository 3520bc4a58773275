"""`rlcap repro`."""

from argparse import ArgumentParser, Namespace

from rlcap.errors import UserError


def declare(command: ArgumentParser) -> None:
    add = command.add_argument
    add("targets", nargs="*", metavar="TARGET", help="such as evaluate@best (default: all stages)")
    add(
        "-j",
        "--jobs",
        type=int,
        metavar="N",
        help="stages at once (default: one for each GPU, or else as many as cores and memory hold)",
    )
    add("-f", "--force", action="store_true", help="also run the stages that are up to date")
    add("--dry", action="store_true", help="only say what would run, and why")
    add("-k", "--keep-going", action="store_true", help="after a failure, run all that still can")
    add("--slurm", action="store_true", help="submit each stage as a Slurm job")
    add(
        "--sbatch",
        action="append",
        default=[],
        metavar="[STAGES:]NAME[=VALUE]",
        help="an option of sbatch, such as partition=gpu or train,evaluate:gres=gpu:1; repeatable",
    )
    add(
        "--retries",
        type=int,
        default=10,
        metavar="N",
        help="how often a stage whose job was cut short is submitted again (default: 10)",
    )
    command.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from rlcap.study.repro.run import Options, reproduce

    if arguments.jobs is not None and arguments.jobs < 1:
        raise UserError(f"--jobs {arguments.jobs}: must be at least 1")
    if arguments.sbatch and not arguments.slurm:
        raise UserError("--sbatch needs --slurm")
    if arguments.dry:
        from rlcap.study.repro.dry import print_dry_run

        print_dry_run(arguments.targets, arguments.force)
        return
    sbatch = arguments.sbatch if arguments.slurm else None
    reproduce(
        arguments.targets,
        Options(arguments.jobs, arguments.force, arguments.keep_going, sbatch, arguments.retries),
    )
