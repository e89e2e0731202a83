"""Plain functions from results to Plotly figures, for the dashboard, the HTML report and print alike."""
