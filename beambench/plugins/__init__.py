"""Finds and loads plugins, keeps them apart, and tells where their numbers come from."""
