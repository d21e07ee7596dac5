"""TFLite itself: its runtimes, and the models that they run."""
