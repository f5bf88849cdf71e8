"""What every layer may use: errors, settings, files, digests, random numbers and statistics."""
