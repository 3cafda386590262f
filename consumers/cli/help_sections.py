"""The headings under which `--help` lists options, so that the few that matter come first."""

import click

# By parameter. A command's other options, and any that it requires, come before all these.
SECTIONS = {
    "The clustering": "features eps min_samples metric window id time key",
    "Features": "scale scale_events lags p",
    "Records": "emit keep summary_every min_size min_age",
    "Alerts and pages": "warm_up min_score page_on page_floor page_budget episode_gap baseline",
    "Reading events": "time_format decimal missing debezium max_future idle",
    "Reading files": "skip_bad_rows encoding no_header sheet",
    "Kafka": "bootstrap_servers client schema_registry topic since until",
    "State": "state_topic dead_letters reconfigure rebuild replication_factor snapshot_events merge_wait",
    "Monitoring": "metrics_port metrics_host log_level",
}


def write_sections(ctx: click.Context, formatter: click.HelpFormatter) -> None:
    options = {param.name: param for param in ctx.command.get_params(ctx) if isinstance(param, click.Option)}
    sections = {
        title: [options.pop(name) for name in names.split() if name in options and not options[name].required]
        for title, names in SECTIONS.items()
    }
    for title, members in ({"Options": list(options.values())} | sections).items():
        if members:
            with formatter.section(title):
                formatter.write_dl(
                    [record for each in members if (record := each.get_help_record(ctx))], col_max=26
                )
