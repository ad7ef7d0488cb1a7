"""From files and DataFrames to typed columns. It knows nothing of studies."""
