"""Checking anything that stores data, by comparing each of its answers with those of a model.

A protocol in `conformance.protocols` supplies the model. Nothing here knows any one protocol.
"""
