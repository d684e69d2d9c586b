"""The only place that starts processes: limits, capture, groups, warm starts and tracers."""
