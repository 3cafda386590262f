"""Pictures of clusters, drawn with Plotly."""
