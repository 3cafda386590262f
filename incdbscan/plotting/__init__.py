"""Pictures of clusters, drawn with Plotly."""

try:
    from incdbscan.plotting.scatter import plot
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'plots need {error.name}: in a clone of incdbscan, run pip install ".[report]"', name=error.name
    ) from error

__all__ = ["plot"]
