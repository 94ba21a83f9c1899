"""The Timeline: a read-only web page over a `RunHistory`. It needs the `timeline` extra."""

from reference_impls.timeline.server import make_app, serve

__all__ = ["make_app", "serve"]
