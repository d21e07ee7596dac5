"""Working one device: connecting, holding it, and watching its batches."""
