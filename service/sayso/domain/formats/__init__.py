"""Reading snapshots. Outside this folder, a snapshot is only stored and handed on."""
