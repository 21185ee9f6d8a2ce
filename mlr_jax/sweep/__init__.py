"""The runner, which scans rounds and maps over seeds and hyper-parameters."""
