"""What a replay says when it ends."""

from incdbscan import Stream
from incdbscan.stream import format_span
from incdbscan.tuning import counted


def summary(stream: Stream, seconds: float) -> list[str]:
    stats, settings = stream.stats, stream.settings
    keys = f", under {counted(stats.keys, 'key')}" if settings.key else ""
    lines = [f"Events:   {stats.steps:,} in {seconds:.2f} s ({stats.steps / seconds:,.0f} a second){keys}"]
    if settings.baseline is None:
        live = f"{counted(stats.points, 'point')}, {counted(stats.clusters, 'cluster')}"
        changes = f"{counted(stats.split, 'split')}, {counted(stats.merged, 'merge')}"
        lines.append(f"Now:      {live}, {stats.noise / max(stats.points, 1):.1%} noise")
        lines.append(f"Clusters: {stats.born:,} born, {changes}, {stats.died:,} died")
    lines.append(f"Alerts:   {_alerts(stream)}")
    if stats.repeats:
        lines.append(f"Repeats:  {stats.repeats:,}, which equalled their live point and changed nothing")
    if isinstance(settings.scale, str) and (divisors := stream.divisors()):
        lines.append(f"Scale:    {','.join(f'{divisor:.6g}' for divisor in divisors)}")
    return lines


def _alerts(stream: Stream) -> str:
    alerts = stream.stats.alerts
    if not stream.stats.warm_steps:
        warm_up = stream.settings.warm_up_span
        unit = " events" if isinstance(warm_up, int) else ""
        return f"none, as the stream ended within the --warm-up of {format_span(warm_up)}{unit}"
    still_open = alerts["episode_opened"] - alerts["episode_closed"]
    return (
        f"{alerts['noise']:,} noise ({alerts['retracted']:,} retracted) and "
        f"{counted(alerts['new_cluster'], 'new cluster')}; {counted(stream.stats.pages, 'page')}, "
        f"in {counted(alerts['episode_opened'], 'episode')}"
    ) + (f" ({still_open:,} still open)" if still_open else "")
