"""Checking any storage protocol, through the interface in `spec`."""
