"""`python -m consumers.cli` is the `incdbscan` command."""

from consumers.cli.main import main

if __name__ == "__main__":
    main(prog_name="incdbscan")
