"""Bundles on the host: reading folders and archives into one hashed description."""

from farm.bundles.bundle import Bundle
from farm.bundles.entries import Entry, File, Folder, Symlink
from farm.bundles.loading import bundle_of, load_bundle

__all__ = ["Bundle", "Entry", "File", "Folder", "Symlink", "bundle_of", "load_bundle"]
