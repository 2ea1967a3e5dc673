"""What an operator's tools read: probes, metrics, logs and traces."""
