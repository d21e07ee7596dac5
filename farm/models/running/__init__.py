"""Running models on a device. The programs that do it there are in ../runners."""
