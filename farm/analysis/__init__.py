"""What results mean: causes, known failures, and comparing versions and runs. No I/O."""
